// The commands of the `moose` program, apart from their spelling, which main.cc has.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/options.h"
#include "ir/formats.h"
#include "ir/status.h"

namespace moose {

// The values of a repeated flag such as --input NAME=FILE, by name.
using Assignments = std::map<std::string, std::string>;

struct ProgramFlags {
  std::string path;
  std::optional<Format> format;  // Textual, unless a session file says otherwise.
  CompileOptions options;
};

struct InputFlags {
  Assignments values;
  Assignments queries;  // For those that are CSV files.
};

struct SessionFlags {
  std::string path;  // Empty for a run in this process.
  std::string id;
  std::string certs;
  std::string identity;
  bool insecure = false;
};

struct ReportFlags {
  bool json = false;
  std::string output_dir;
  std::string stats;
  std::string trace;
};

struct RunFlags {
  ProgramFlags program;  // Without a path, the one that the session file names.
  InputFlags inputs;
  Assignments storage;
  SessionFlags session;
  ReportFlags report;
  std::optional<double> timeout_seconds;
  bool clear = false;
};

Status RunCommand(const RunFlags& flags);
Status LaunchCommand(const RunFlags& flags);
Status ResultsCommand(const RunFlags& flags);
Status AbortCommand(const SessionFlags& flags);

class RemoteRuntime;
struct Member;
// With the flags' credentials.
StatusOr<std::unique_ptr<RemoteRuntime>> ConnectTo(std::vector<Member> members,
                                                   const SessionFlags& flags);

struct StatusFlags {
  std::vector<std::string> endpoints;
  bool json = false;
};

Status StatusCommand(const StatusFlags& flags, const SessionFlags& session);

struct CompileFlags {
  ProgramFlags program;
  std::string output;  // Empty for standard output.
  Format output_format = Format::kTextual;
  std::optional<std::vector<std::string>> passes;
  Shapes shapes;
};

Status CompileCommand(const CompileFlags& flags);

struct ExplainFlags {
  ProgramFlags program;
  InputFlags inputs;
  Assignments storage;
  Shapes shapes;
  std::string session;
};

Status ExplainCommand(const ExplainFlags& flags);

// `table` is one of those in compiler/stats.h.
Status StatsCommand(const ProgramFlags& flags, std::string (*table)(const Graph&, bool),
                    bool broken_down);

// What is put before a party, to review or approve.
struct ProposalFlags {
  ProgramFlags program;  // Or the folder of a refused program, which has all that follows.
  bool guard_given = false;
  std::string session;
  std::string role;
  std::string submitter;
  std::map<std::string, std::set<std::string>> allowed;  // By argument.
};

struct ConsentFlags {
  ProposalFlags proposal;
  std::string state;
  std::string expires;
  std::optional<int64_t> runs;
  std::string revoked;
  std::string html;
  std::string expected_hash;
  std::string archived_hash;
  bool json = false;
  bool quiet = false;
};

Status ReviewCommand(const ConsentFlags& flags);
Status ApproveCommand(const ConsentFlags& flags);
Status ApprovalsCommand(const ConsentFlags& flags);
Status RevokeCommand(const ConsentFlags& flags);
Status AuditCommand(const ConsentFlags& flags);

struct CertsFlags {
  std::string dir;
  std::string name;
  std::vector<std::string> names;
};

Status CertsInitCommand(const CertsFlags& flags);
Status CertsNewCommand(const CertsFlags& flags);
Status CertsPinCommand(const CertsFlags& flags);    // `names` are files.
Status CertsTrustCommand(const CertsFlags& flags);  // `name` is the authority's file.
Status CertsUnpinCommand(const CertsFlags& flags);
Status CertsShowCommand(const CertsFlags& flags);

}  // namespace moose
