// The `moose` program: how its commands are spelled. CLI11 is slow to compile, so it stays here.
#include <CLI/CLI.hpp>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <filesystem>
#include <iostream>
#include <new>

#include "choreographer/commands/commands.h"
#include "choreographer/commands/import.h"
#include "choreographer/commands/inputs.h"
#include "compiler/passes.h"
#include "compiler/reference.h"
#include "compiler/stats.h"
#include "ir/text.h"
#include "ir/version.h"
#include "worker/consent/terms.h"
#include "worker/memory_flag.h"

namespace moose {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

template <typename T>
T OrBadUsage(const std::string& flag, StatusOr<T> value) {
  if (!value.ok()) throw CLI::ValidationError(flag, Message(value.status()));
  return *std::move(value);
}

// A flag whose one value goes to `take`, which throws if it is bad.
CLI::Option* AddFlag(CLI::App& command, const std::string& names, const std::string& placeholder,
                     const std::string& help, const std::function<void(const std::string&)>& take) {
  return command.add_option_function<std::string>(names, take, help)->type_name(placeholder);
}

CLI::Option* AddText(CLI::App& command, const std::string& names, const std::string& placeholder,
                     const std::string& help, std::string& text) {
  return AddFlag(command, names, placeholder, help, [names, &text](const std::string& value) {
    // Most likely an unset shell variable, which must not turn a remote run into a local one.
    if (value.empty()) throw CLI::ValidationError(names, "the value is empty");
    text = value;
  });
}

// A repeatable flag of the form NAME=VALUE. `take` returns false for a name that it has had.
CLI::Option* AddPairs(CLI::App& command, const std::string& flag, const std::string& form,
                      const std::string& help,
                      const std::function<bool(const std::string&, const std::string&)>& take) {
  const auto take_all = [=](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const size_t equals = pair.find('=');
      if (equals == std::string::npos) {
        throw CLI::ValidationError(flag, fmt::format("{:?} is not {}", pair, form));
      }
      const std::string name = pair.substr(0, equals);
      if (!take(name, pair.substr(equals + 1))) {
        throw CLI::ValidationError(flag, fmt::format("{:?} is given twice", name));
      }
    }
  };
  return command.add_option_function<std::vector<std::string>>(flag, take_all, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

CLI::Option* AddAssignments(CLI::App& command, const std::string& flag, const std::string& form,
                            const std::string& help, Assignments& assignments) {
  return AddPairs(command, flag, form, help, [&](const std::string& name, const std::string& text) {
    return assignments.emplace(name, text).second;
  });
}

void AddInputFormat(CLI::App& command, ProgramFlags& flags) {
  AddFlag(command, "-i,--input-format", "FORMAT",
          "The program's format: textual (default), msgpack or bincode",
          [&](const std::string& name) {
            flags.format = OrBadUsage("--input-format", FormatNamed(name));
          });
}

void AddProgram(CLI::App& command, ProgramFlags& flags) {
  AddText(command, "PROGRAM", "", "The program's file", flags.path)->required();
  AddInputFormat(command, flags);
}

CLI::Option* AddGuard(CLI::App& command, CompileOptions& options) {
  return AddFlag(command, "--guard", "fast|careful|off", "How overflows are caught (default: fast)",
                 [&](const std::string& name) {
                   const std::optional<Guard> guard = GuardNamed(name);
                   if (!guard)
                     throw CLI::ValidationError("--guard", "must be fast, careful or off");
                   options.guard = *guard;
                 });
}

void AddInputs(CLI::App& command, InputFlags& flags) {
  AddAssignments(command, "--input", "NAME=FILE",
                 "An argument: a .npy or .csv file, a number, a string's text, or extents (2x3)",
                 flags.values);
  // Options are taken in the order in which they were added, so the inputs are known by now.
  AddPairs(command, "--query", "NAME=JSON",
           R"(For a .csv argument, as Load takes it: {"select_columns": ["age"]})",
           [&](const std::string& name, const std::string& query) {
             if (!flags.values.contains(name)) {
               throw CLI::ValidationError("--query", fmt::format("{:?} has no --input", name));
             }
             return flags.queries.emplace(name, query).second;
           });
}

void AddShapes(CLI::App& command, Shapes& shapes) {
  AddPairs(command, "--shape", "NAME=2x3",
           "The shape of an argument, or of the Load or Select of that name; `scalar` for rank 0",
           [&](const std::string& name, const std::string& extents) {
             return shapes.emplace(name, OrBadUsage("--shape", ParseExtents(extents))).second;
           });
}

void AddCredentials(CLI::App& command, SessionFlags& flags) {
  AddText(command, "--certs", "DIR", "The folder with your key, and whom you trust", flags.certs);
  AddText(command, "--identity", "NAME", "The name in your certificate", flags.identity);
  command.add_flag_callback(
      "--insecure", [&] { flags.insecure = true; }, "Talk in plaintext to workers on loopback");
}

void AddTimeout(CLI::App& command, const std::string& help, RunFlags& flags) {
  AddFlag(command, "--timeout", "SECONDS", help, [&](const std::string& text) {
    double seconds = 0;
    if (!absl::SimpleAtod(text, &seconds) || !(seconds > 0)) {
      throw CLI::ValidationError("--timeout", "must be a positive number of seconds");
    }
    flags.timeout_seconds = seconds;
  });
}

void AddReport(CLI::App& command, ReportFlags& flags) {
  AddText(command, "--output-dir", "DIR", "Write each output to DIR/TAG.npy", flags.output_dir);
  command.add_flag("--json", flags.json, "Print the outputs in full, as JSON");
  AddText(command, "--stats", "FILE", "Write each party's time, bytes, rounds and memory as JSON",
          flags.stats);
}

void CheckCredentials(const SessionFlags& flags) {
  if (flags.certs.empty() != flags.identity.empty()) {
    throw CLI::ValidationError("--certs and --identity go together");
  }
  if (flags.insecure && !flags.certs.empty()) {
    throw CLI::ValidationError("--insecure and --certs exclude each other");
  }
}

class CommandLine {
 public:
  // `name` is what the program was called by: `moose`, or one of its links.
  explicit CommandLine(std::string name)
      : app_("Secure computation among three parties that keep their data to themselves.",
             std::move(name)) {
    Describe(app_, "moose run sum.moose --input x=x.npy --input y=y.csv");
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(32);
    AddCredentials(app_, run_.session);  // cometctl takes them before the command.
    AddRun();
    AddCompile();
    AddExplain();
    AddImport();
    AddStats();
    AddCommand(app_, "operators", "Print the operator reference", "moose operators | less", [] {
      std::cout << OperatorReference();
      return OkStatus();
    });
    AddCerts();
    AddConsent();
    AddSessionCommands();
    AddStatus();
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      if (!action_) throw CLI::ValidationError("a command is required");
    } catch (const CLI::Success& help_or_version) {
      return app_.exit(help_or_version);
    } catch (const CLI::ParseError& error) {
      std::string command = app_.get_name();
      for (const CLI::App* app = &app_; !app->get_subcommands().empty();) {
        app = app->get_subcommands().front();
        command += " " + app->get_name();
      }
      std::cerr << fmt::format("error: {} (see `{} --help`)\n", error.what(), command);
      return kBadUsage;
    }
    Status status = action_();
    if (status.ok() && !std::cout.flush()) status = InvalidArgument("cannot write the output");
    if (status.ok()) return 0;
    // A detail that gets this far is the user's own: workers never send theirs.
    const std::string detail = PrivateDetail(status);
    std::cerr << fmt::format("error: {}{}\n", Message(status),
                             detail.empty() ? "" : " (" + detail + ")");
    return kFailure;
  }

 private:
  static void Describe(CLI::App& command, const std::string& example) {
    command.footer("Example:\n  " + example);
    command.set_version_flag("--version", fmt::format("moose {}", Version()));
  }

  // `check` sees the whole command line, and throws on bad usage.
  CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& summary,
                       const std::string& example, std::function<Status()> action,
                       std::function<void()> check = nullptr) {
    CLI::App& command = *parent.add_subcommand(name, summary);
    Describe(command, example);
    command.final_callback([this, action = std::move(action), check = std::move(check)] {
      if (check) check();
      if (action) action_ = action;
    });
    return command;
  }

  void AddRun() {
    CLI::App& run = AddCommand(
        app_, "run", "Run a program, in this process or on workers",
        "moose run sum.moose --input x=x.npy --input y=y.csv --output-dir out\n"
        "  moose run sum.moose --session parties.toml --certs certs --identity analyst",
        [this] { return RunCommand(run_); }, [this] { CheckRun(); });
    AddText(run, "PROGRAM", "", "The program's file, or a FILE.session that names one",
            run_.program.path);
    AddInputFormat(run, run_.program);
    AddInputs(run, run_.inputs);
    AddAssignments(run, "--storage", "ROLE=DIR",
                   "The folder that a role loads from and saves to, in a run in this process",
                   run_.storage);
    AddText(run, "--session", "FILE", "Run on the workers that this file lists", run_.session.path);
    AddText(run, "--session-id", "ID", "The session's id (default: a fresh one)", run_.session.id);
    AddCredentials(run, run_.session);
    AddReport(run, run_.report);
    AddText(run, "--trace", "FILE", "Write a timeline of all parties, for Perfetto",
            run_.report.trace);
    AddTimeout(run, "End the run if it takes longer", run_);
    AddGuard(run, run_.program.options);
    AddMaxMemory(run);
    run.add_flag("--clear", run_.clear,
                 "Rehearse without cryptography, and show each operation's size and error")
        ->excludes("--output-dir", "--stats", "--trace");
  }

  void CheckRun() {
    SessionFlags& session = run_.session;
    std::string& program = run_.program.path;
    const std::string lower = absl::AsciiStrToLower(program);
    if (session.path.empty() && (lower.ends_with(".session") || lower.ends_with(".toml") ||
                                 app_.get_name() == "cometctl")) {
      session.path = std::exchange(program, "");
    }
    CheckCredentials(session);
    if (!session.path.empty()) {
      if (run_.clear) throw CLI::ValidationError("--clear is for runs in this process");
      if (run_.storage.empty()) return;
      throw CLI::ValidationError("--storage is for runs in this process; a worker has its own");
    }
    if (program.empty()) throw CLI::RequiredError("PROGRAM");
    if (!session.certs.empty() || session.insecure) {
      throw CLI::ValidationError("--certs and --insecure need --session FILE");
    }
  }

  CLI::App& AddSessionCommand(const std::string& name, const std::string& summary,
                              std::function<Status()> action) {
    CLI::App& command = AddCommand(
        app_, name, summary,
        fmt::format("moose {} job.session --session-id may --certs certs --identity analyst", name),
        std::move(action), [this] { CheckCredentials(run_.session); });
    AddText(command, "FILE", "", "The session file", run_.session.path)->required();
    AddText(command, "--session-id", "ID",
            "The session's id (default: the file's name without its extension)", run_.session.id);
    AddCredentials(command, run_.session);
    return command;
  }

  void AddSessionCommands() {
    CLI::App& launch = AddSessionCommand("launch", "Start a session's program and leave it running",
                                         [this] { return LaunchCommand(run_); });
    AddInputFormat(launch, run_.program);
    AddInputs(launch, run_.inputs);
    AddTimeout(launch, "End the session if it takes longer", run_);
    AddGuard(launch, run_.program.options);

    CLI::App& results = AddSessionCommand("results", "Wait for a launched session's outputs",
                                          [this] { return ResultsCommand(run_); });
    AddReport(results, run_.report);
    AddTimeout(results, "Stop waiting after this long; the session goes on", run_);

    AddSessionCommand("abort", "End a session at every party",
                      [this] { return AbortCommand(run_.session); });
  }

  void AddStatus() {
    const auto check = [this] {
      CheckCredentials(run_.session);
      if (run_.session.path.empty() && status_.endpoints.empty())
        throw CLI::RequiredError("FILE or --endpoint");
    };
    CLI::App& status = AddCommand(
        app_, "status", "Show whether workers are ready, and what they run",
        "moose status parties.toml --certs certs --identity analyst",
        [this] { return StatusCommand(status_, run_.session); }, check);
    AddText(status, "FILE,--session", "FILE", "The session file that lists them",
            run_.session.path);
    status.add_option("--endpoint", status_.endpoints, "A worker to ask")
        ->type_name("HOST:PORT")
        ->allow_extra_args(false);
    status.add_flag("--json", status_.json, "Print JSON");
    AddCredentials(status, run_.session);
  }

  void AddCompile() {
    CLI::App& compile = AddCommand(
        app_, "compile", "Run compiler passes on a program",
        "moose compile sum.moose --shape x=2x3 --shape y=3 -o lowered.moose\n"
        "  moose compile sum.moose -p print | dot -Tsvg > sum.svg",
        [this] { return CompileCommand(compile_); },
        [this] {
          if (second_file_.empty()) return;
          // Moose 0.2.2 has the output as a second file, and its format after -o.
          const std::string format = std::exchange(compile_.output, second_file_);
          if (!format.empty()) compile_.output_format = OrBadUsage("-o", FormatNamed(format));
        });
    AddProgram(compile, compile_.program);
    AddText(compile, "OUT", "", "The same as -o OUT", second_file_);
    AddText(compile, "-o,--output", "OUT", "The file to write (default: standard output)",
            compile_.output);
    AddFlag(compile, "--output-format", "FORMAT", "textual (default), msgpack or bincode",
            [this](const std::string& name) {
              compile_.output_format = OrBadUsage("--output-format", FormatNamed(name));
            });
    AddFlag(compile, "-p,--passes", "PASS,...",
            fmt::format("Default: {}. Others: wellformed, print, dump",
                        fmt::join(DefaultPasses(), ",")),
            [this](const std::string& list) {
              compile_.passes.emplace() =
                  absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty());
            });
    AddShapes(compile, compile_.shapes);
    AddGuard(compile, compile_.program.options);
  }

  void AddExplain() {
    CLI::App& explain =
        AddCommand(app_, "explain", "Show a program's rounds, bytes and kernels without running it",
                   "moose explain sum.moose --shape x=1000x30 --input y=y.npy",
                   [this] { return ExplainCommand(explain_); });
    AddProgram(explain, explain_.program);
    AddShapes(explain, explain_.shapes);
    AddInputs(explain, explain_.inputs);
    AddAssignments(explain, "--storage", "ROLE=DIR",
                   "Take the shapes of a role's Loads from the files in this folder",
                   explain_.storage);
    AddText(explain, "--session", "FILE",
            "Compile for this session's [links], and predict the time", explain_.session);
    AddGuard(explain, explain_.program.options);
  }

  void AddImport() {
    CLI::App& import =
        AddCommand(app_, "import", "Turn an ONNX model into a public program and secret weights",
                   "moose import model.onnx -o model.moose --weights carole/weights.npy",
                   [this] { return ImportCommand(import_); });
    ImportOptions& options = import_.options;
    AddText(import, "MODEL", "", "The ONNX file", import_.model)->required();
    AddText(import, "-o,--output", "OUT", "The program to write (default: standard output)",
            import_.program);
    CLI::App& weights = *import.add_option_group("Weights")->require_option(1);
    auto* secret = AddText(weights, "--weights", "FILE.npy",
                           "The file to write, for its owner's storage folder", import_.weights);
    weights.add_flag("--public-weights")
        ->description("Put the weights in the program, for all to read");
    AddText(import, "--weights-owner", "ROLE", "Who loads them (default: the third party)",
            options.weights_owner)
        ->needs(secret);
    AddFlag(import, "--parties", "A,B,C", "Who computes (default: alice,bob,carole)",
            [&](const std::string& list) {
              const std::vector<std::string> names = absl::StrSplit(list, ',');
              if (names.size() != 3) throw CLI::ValidationError("--parties", "name three");
              std::ranges::copy(names, options.parties.begin());
            });
    AddText(import, "--input-owner", "ROLE", "Whose rows they are (default: the first party)",
            options.input_owner);
    AddText(import, "--receiver", "ROLE", "Who learns the predictions (default: the rows' owner)",
            options.receiver);
    AddFlag(import, "--fixed", "TYPE", "The precision (default: \"Fixed128(24, 40)\")",
            [&](const std::string& name) {
              const std::optional<Type> type = ParseType("Tensor<" + name + ">");
              if (!type) throw CLI::ValidationError("--fixed", "this is not a type");
              options.fixed = *type;
            });
    import.add_option("--result", options.outputs, "An output to compute (default: the scores)")
        ->type_name("NAME")
        ->allow_extra_args(false);
    AddPairs(import, "--row-shape", "NAME=3x8x8", "An input's extents after the first, if open",
             [&](const std::string& name, const std::string& extents) {
               const Dims dims = OrBadUsage("--row-shape", ParseExtents(extents));
               return options.row_shapes.emplace(name, dims).second;
             });
    import
        .add_option("--missing", options.missing_value, "Allow NaN, with this unused number for it")
        ->type_name("NUMBER");
    import
        .add_option("--tree-depth", options.tree_depth, "Pad secret trees to at least this depth")
        ->type_name("DEPTH");
  }

  void AddStats() {
    CLI::App& stats = AddCommand(app_, "stats", "Count a program's operations",
                                 "moose stats op-hist sum.moose", nullptr);
    stats.require_subcommand(1);
    const auto add = [&](std::string name, const std::string& summary, const std::string& by,
                         std::string (*table)(const Graph&, bool)) {
      CLI::App& command = AddCommand(
          stats, name, summary, fmt::format("moose stats {} sum.moose --by-{}", name, by),
          [this, table] { return StatsCommand(counted_, table, broken_down_); });
      std::ranges::replace(name, '-', '_');
      command.alias(name);
      AddProgram(command, counted_);
      command.add_flag("--by-" + by, broken_down_, "Count each " + by + " apart");
    };
    add("op-hist", "How often each operator occurs", "placement", OperatorHistogram);
    add("op-count", "The number of operations", "placement", OperatorCount);
    add("out-degree", "How many values are used how often", "operator", OutDegrees);
  }

  void AddCerts() {
    const std::string example = "moose certs init certs alice bob carole analyst";
    CLI::App& certs = AddCommand(app_, "certs", "Manage certificates", example, nullptr);
    certs.require_subcommand(1);
    const auto add = [&](const char* name, const char* help, const char* arguments,
                         Status (*run)(const CertsFlags&)) -> CLI::App& {
      CLI::App& command =
          AddCommand(certs, name, help, fmt::format("moose certs {} {}", name, arguments),
                     [this, run] { return run(certs_); });
      AddText(command, "DIR", "", "The certificate folder", certs_.dir)->required();
      return command;
    };
    const auto one = [&](CLI::App& command, const char* name, const char* help) -> CLI::App& {
      AddText(command, name, "", help, certs_.name)->required();
      return command;
    };
    const auto many = [&](CLI::App& command, const char* name, const char* help) {
      command.add_option(name, certs_.names, help)->type_name("")->required();
    };
    many(add("init", "Issue all parties' certificates under one authority",
             "certs alice bob carole analyst", CertsInitCommand),
         "NAME", "Each worker and choreographer");
    one(add("new", "Make your own key and certificate", "certs alice", CertsNewCommand), "NAME",
        "Your identity");
    many(add("pin", "Trust other parties' certificates", "certs bob.crt carole.crt",
             CertsPinCommand),
         "FILE", "Their certificates");
    many(one(add("trust", "Trust an authority, for some names", "certs their-ca.crt bob",
                 CertsTrustCommand),
             "FILE", "The authority's certificate"),
         "NAME", "The identities that it may vouch for");
    one(add("unpin", "Stop trusting a certificate or authority", "certs bob", CertsUnpinCommand),
        "NAME", "Its name, or the first 16 or more digits of its fingerprint");
    add("show", "List whom a folder stands for and trusts", "certs", CertsShowCommand);
  }

  void AddProposal(CLI::App& command) {
    ProposalFlags& flags = consent_.proposal;
    AddText(command, "PROGRAM", "", "The program's file, or the folder that a refusal names",
            flags.program.path);
    AddInputFormat(command, flags.program);
    AddText(command, "--session", "FILE", "Says who plays each role", flags.session);
    AddText(command, "--as", "ROLE", "Your role", flags.role);
    AddGuard(command, flags.program.options)->each([&](const std::string&) {
      flags.guard_given = true;
    });
    AddText(command, "--submitter", "NAME", "Only this identity may submit it", flags.submitter);
    AddPairs(command, "--allow", "NAME=VALUE",
             "A value for an argument that names a file or columns; repeat it for more",
             [&](const std::string& name, const std::string& value) {
               flags.allowed[name].insert(value);
               return true;
             });
  }

  void AddConsent() {
    const auto add = [&](const std::string& name, const std::string& summary,
                         const std::string& example,
                         Status (*action)(const ConsentFlags&)) -> CLI::App& {
      CLI::App& command = AddCommand(app_, name, summary, fmt::format("moose {} {}", name, example),
                                     [this, action] { return action(consent_); });
      if (action == ReviewCommand) return command;
      AddText(command, "--state", "DIR", "The folder given to moose-worker --state", consent_.state)
          ->required();
      return command;
    };
    CLI::App& review = add("review", "Show what a program reads, writes and discloses",
                           "score.moose --session parties.toml --as lab", ReviewCommand);
    AddProposal(review);
    AddText(review, "--html", "FILE", "Write the review as a web page, with a diagram",
            consent_.html);
    review.add_flag("--json", consent_.json, "Print the review as JSON");

    CLI::App& approve =
        add("approve", "Let a program use a worker's files",
            "score.moose --session parties.toml --state state --expires 30d", ApproveCommand);
    AddProposal(approve);
    AddText(approve, "--expires", "WHEN", "After 90m, 12h or 30d, or at a date or RFC 3339 time",
            consent_.expires);
    AddFlag(approve, "--runs", "N", "Allow only so many runs", [this](const std::string& text) {
      if (absl::SimpleAtoi(text, &consent_.runs.emplace()) && consent_.runs > 0) return;
      throw CLI::ValidationError("--runs", "must be a positive whole number");
    });

    add("approvals", "List a worker's approvals, and the programs that it refused", "--state state",
        ApprovalsCommand)
        .add_flag("--json", consent_.json, "Print them as JSON");

    CLI::App& revoke = add("revoke", "Withdraw an approval", "3fa9c2 --state state", RevokeCommand);
    AddText(revoke, "ID", "", "An approval's id or a program's digest, or the start of either",
            consent_.revoked)
        ->required();

    CLI::App& audit =
        add("audit", "Show and verify a worker's audit log", "--state state", AuditCommand);
    audit.add_flag("--json", consent_.json, "Print each record in full, one to a line");
    audit.add_flag("--verify", consent_.quiet, "Print only the verdict");
    AddText(audit, "--expect", "HASH", "A hash that you noted earlier, and that the log must have",
            consent_.expected_hash);
    AddText(audit, "--after", "HASH", "The last hash of the archive that this log continues",
            consent_.archived_hash);
  }

  CLI::App app_;
  ConsentFlags consent_;
  std::function<Status()> action_;
  RunFlags run_;
  CompileFlags compile_;
  ImportFlags import_;
  std::string second_file_;
  ExplainFlags explain_;
  ProgramFlags counted_;
  bool broken_down_ = false;
  CertsFlags certs_;
  StatusFlags status_;
};

}  // namespace
}  // namespace moose

int main(int argc, char** argv) {
  try {
    return moose::CommandLine(std::filesystem::path(argv[0]).filename()).Run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "error: out of memory\n";
    return moose::kFailure;
  }
}
