#include <iostream>

#include "choreographer/commands/proposal.h"
#include "worker/consent/audit_log.h"
#include "worker/consent/records.h"

namespace moose {
namespace {

constexpr size_t kShortDigest = 16;

std::string Text(const Json& value) {
  return value.is_string() ? Shown(value.get<std::string>()) : Dump(value);
}

std::string Field(const Json& record, const char* name) { return Text(record.value(name, Json())); }

std::string Headline(const Json& record) {
  const auto field = [&](const char* name) { return Field(record, name); };
  const std::string digest = field("digest").substr(0, kShortDigest);
  if (record.contains("session")) {
    return fmt::format("session {}: {} ({}) as {} for {}", field("session"), field("program"),
                       digest, field("role"), field("submitter"));
  }
  if (record.contains("program")) {
    return fmt::format("{} ({}) by {}", field("program"), digest, field("user"));
  }
  if (record.contains("user")) return "by " + field("user");
  return record.contains("release") ? "release " + field("release") : "";
}

// One line for all that goes the same way.
std::vector<std::string> Departures(const Json& items) {
  const std::map<std::string, std::string> words = {
      {"clear", "in the clear"},
      {"output", "as an output"},
      {"shares", "as shares"},
      {"shape", "the shape"},
      {"count", "the count of 1s"},
      {"outcome", "whether it fails"},
      {"guard", "whether the guard trips, from there on"}};
  std::map<std::string, size_t> positions;
  std::vector<std::pair<std::string, std::vector<std::string>>> ways;
  for (const Json& item : items) {
    if (!item.is_object()) continue;
    std::vector<std::string> receivers;
    for (const Json& role : item.value("to", Json())) receivers.push_back(Text(role));
    if (item.value("to_submitter", Json()) == true) receivers.emplace_back("the submitter");
    const std::string kind = Field(item, "kind");
    const std::string way = fmt::format("({}) to {}", words.contains(kind) ? words.at(kind) : kind,
                                        fmt::join(receivers, ", "));
    const auto [position, is_new] = positions.emplace(way, ways.size());
    if (is_new) ways.push_back({way, {}});
    ways[position->second].second.push_back(Field(item, "value"));
  }
  std::vector<std::string> lines;
  lines.reserve(ways.size());
  for (const auto& [way, values] : ways) {
    lines.push_back(fmt::format("{} {}", fmt::join(values, ", "), way));
  }
  return lines;
}

// Nothing is assumed of a record, since it may have been tampered with.
std::string Describe(const Json& record) {
  std::string text = fmt::format("{:>6}  {}  {:<9} {}", Field(record, "number"),
                                 Field(record, "time"), Field(record, "event"), Headline(record));
  text.erase(text.find_last_not_of(' ') + 1);
  const auto line = [&](std::string_view name, const std::string& value) {
    text += fmt::format("\n          {:<11}{}", name, value);
  };
  const auto add_omitted = [&](const std::string& name) {
    const auto more = record.find(name + "_omitted");
    if (more != record.end()) line(name, fmt::format("and {} more", Dump(*more)));
  };
  const auto add = [&](const char* name, std::string (*describe)(const Json&)) {
    for (const Json& item : record.value(name, Json())) {
      line(name, item.is_object() ? describe(item) : Text(item));
    }
    add_omitted(name);
  };
  for (const char* name : {"approval", "expires", "max_runs", "run", "reason"}) add(name, Text);
  add("reads", [](const Json& item) {
    const std::string query = Field(item, "query");
    return Field(item, "key") + (query == Shown("") ? "" : " with the query " + query);
  });
  add("writes", Text);
  for (const std::string& way : Departures(record.value("leaves", Json()))) line("leaves", way);
  add_omitted("leaves");
  add("saved", Text);
  add("outputs", [](const Json& item) { return Field(item, "tag") + " " + Field(item, "type"); });
  add("bytes_sent", Text);
  return text;
}

}  // namespace

Status AuditCommand(const ConsentFlags& flags) {
  const auto show = [&](const Json& record, std::string_view hash) {
    if (flags.quiet) return;
    if (!flags.json) return void(std::cout << Describe(record) << "\n");
    Json with_hash = record;
    with_hash["hash"] = hash;
    std::cout << Dump(with_hash) << "\n";
  };
  ASSIGN_OR_RETURN(const AuditVerdict verdict,
                   VerifyAuditLog(flags.state, {flags.expected_hash, flags.archived_hash}, show));
  for (const std::string& note : verdict.notes) std::cerr << "note: " << note << "\n";
  if (!verdict.faults.empty()) {
    return Error(StatusCode::kDataLoss, "the audit log is not intact:\n  {}",
                 fmt::join(verdict.faults, "\n  "));
  }
  (flags.json ? std::cerr : std::cout)
      << fmt::format("The audit log is intact. It ends with record {}, which has the hash {}\n",
                     verdict.end.records, verdict.end.hash);
  return OkStatus();
}

}  // namespace moose
