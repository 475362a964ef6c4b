#include <CLI/CLI.hpp>

#include "ir/version.h"
#include "worker/config_file.h"
#include "worker/daemon.h"
#include "worker/memory_flag.h"

namespace {

constexpr int kBadUsage = 2;

constexpr char kExample[] = R"(Example:
  moose certs init certs alice bob carole analyst
  moose-worker --identity alice --port 50000 --certs certs --choreographer analyst \
      --storage data --state state)";

// CLI11's own reader knows only a part of TOML.
class TomlConfig : public CLI::ConfigTOML {
 public:
  explicit TomlConfig(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& file) const override {
    const auto flags = moose::ParseConfig(std::string(std::istreambuf_iterator<char>(file), {}));
    if (!flags.ok()) throw CLI::ConfigError("--config: " + moose::Message(flags.status()));
    std::vector<CLI::ConfigItem> items;
    for (const auto& [name, values] : *flags) {
      if (app_.get_option_no_throw("--" + name) == nullptr) {
        throw CLI::ConfigError(fmt::format("--config: there is no setting {:?}", name));
      }
      items.emplace_back().name = name;
      items.back().inputs = values;
    }
    return items;
  }

 private:
  const CLI::App& app_;
};

void AddFlags(CLI::App& app, moose::WorkerFlags& flags) {
  const auto text = [&](const char* name, const char* type, std::string& value, const char* help) {
    return app.add_option(name, value, help)->type_name(type)->check([](const std::string& given) {
      return given.empty() ? "it must not be empty" : "";
    });
  };
  app.config_formatter(std::make_shared<TomlConfig>(app));
  app.set_config("--config", "", "A TOML file of these settings, which flags override")
      ->type_name("FILE");
  text("--identity", "NAME", flags.identity, "The name in this worker's certificate")
      ->envname("IDENTITY")
      ->required();
  app.add_option("--port", flags.port, "The port to listen on; 0 takes any free one")
      ->envname("PORT")
      ->check(CLI::Range(0, 65535).description(""))
      ->capture_default_str();
  text("--listen", "ADDRESS", flags.listen, "The address to listen on (default: all)");
  CLI::Option* certs =
      text("--certs", "DIR", flags.certs, "Holds its key, and whom it trusts")->envname("CERTS");
  text("--choreographer", "NAME", flags.choreographer, "The one identity that may submit programs")
      ->envname("CHOREOGRAPHER");
  app.add_option("--peer", flags.peers, "Where to dial that identity, whatever a session says")
      ->type_name("NAME=HOST:PORT");
  text("--storage", "DIR", flags.storage, "The only folder that programs load from and save to");
  text("--state", "DIR", flags.state, "Holds approvals and the audit log; needed with --storage");
  text("--metrics", "ADDRESS:PORT", flags.metrics,
       "Serve /metrics for Prometheus there, over plain HTTP");
  text("--log-format", "FORMAT", flags.log_format, "text (the default) or json")
      ->check(CLI::IsMember({"text", "json"}).description(""));
  app.add_flag("--insecure", flags.insecure, "Run without certificates, on loopback only")
      ->excludes(certs);
  CLI::Option* sessions =
      text("--sessions", "DIR", flags.sessions, "Run the *.session files that are or appear here")
          ->envname("SESSIONS")
          ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
  app.add_flag("--ignore-existing", flags.ignore_existing, "Skip the files that are already there")
      ->needs(sessions);
  app.add_flag("--no-listen", flags.no_listen, "Exit after the files that are already there")
      ->needs(sessions);
  moose::AddMaxMemory(app);
  app.add_option("--max-sessions", flags.max_sessions, "Refuse more sessions than this at a time")
      ->check(CLI::Range(1, 1 << 16).description(""))
      ->capture_default_str();
  app.add_option("--keep-results", flags.keep_results_seconds,
                 "How long a launched session's outcome waits for its submitter")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, 30 * 24 * 3600).description(""))
      ->capture_default_str();
  app.add_flag("--telemetry", flags.telemetry, "Accepted for Moose's scripts; has no effect");
}

}  // namespace

int main(int argc, char** argv) {
  moose::WorkerFlags flags;
  CLI::App app("One party to secure computations.", "moose-worker");
  app.footer(kExample);
  app.set_version_flag("--version", fmt::format("moose-worker {}", moose::Version()));
  AddFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  const moose::Status status = moose::RunWorker(flags);
  if (!status.ok()) fmt::print(stderr, "error: {}\n", moose::Message(status));
  return status.ok() ? 0 : 1;
}
