#include "worker/consent/gate.h"

#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>

#include "compiler/review.h"
#include "ir/quoting.h"
#include "ir/version.h"
#include "worker/consent/approvals.h"
#include "worker/consent/records.h"
#include "worker/consent/refusals.h"
#include "worker/data_file.h"
#include "worker/inputs.h"
#include "worker/log.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

constexpr auto kSyncInterval = std::chrono::seconds(1);
constexpr absl::Duration kWarningInterval = absl::Minutes(1);
constexpr size_t kMostCachedReviews = 64;
// These bound a record, whose texts are the submitter's.
constexpr size_t kMostListed = 256;
constexpr size_t kLongestText = 4096;

std::string_view Cut(std::string_view text) { return text.substr(0, kLongestText); }

void AddBounded(Json& record, const std::string& list, Json item) {
  if (record[list].size() < kMostListed) return record[list].push_back(std::move(item));
  record[list + "_omitted"] = record.value(list + "_omitted", 0) + 1;
}

std::vector<NodeId> OwnFileOperations(const Job& job) {
  const Graph& graph = job.program->graph;
  std::vector<NodeId> own;
  for (const FileUse& use : FileUses(*job.program)) {
    if (graph.roles[use.role] == job.role) own.push_back(use.operation);
  }
  return own;
}

Json RecordOf(const Job& job, std::string_view event) {
  Json record = {{"event", event},
                 {"session", job.session_id},
                 {"role", Cut(job.role)},
                 {"submitter", job.submitter},
                 {"program", Cut(job.program->file.name)},
                 {"digest", ConsentDigest(*job.program, job.options)},
                 {"guard", Name(job.options.guard)}};
  for (const Member& member : job.members) {
    if (job.program->graph.FindRole(member.role) < 0) continue;
    record["players"][std::string(Cut(member.role))] = Cut(member.identity);
  }
  return record;
}

std::string ShellWord(const std::string& word) {
  const auto is_plain = [](char c) { return IsRoleCharacter(c) || c == '/'; };
  if (std::ranges::all_of(word, is_plain)) return word;
  return fmt::format("'{}'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}));
}

// The submitter hears only the first refusal, so it names those that may follow.
std::string OtherOwners(const Job& job) {
  const Graph& graph = job.program->graph;
  std::set<std::string> others;
  for (const FileUse& use : FileUses(*job.program)) {
    const std::string& role = graph.roles[use.role];
    if (role != job.role) others.insert(SpellRole(role));
  }
  if (others.empty()) return "";
  return fmt::format("\nThe same digest also needs the approval of {}.", fmt::join(others, ", "));
}

}  // namespace

class ConsentGate::JobGrant final : public Grant {
 public:
  JobGrant(ConsentGate& gate, const Job& job, const std::vector<NodeId>& operations)
      : gate_(gate), job_(job) {
    for (const NodeId id : operations) {
      if (job.program->graph[id].op == Op::kLoad) {
        loads_.emplace(FileString(job, id, 0), FileString(job, id, 1));
      } else {
        saves_.insert(FileString(job, id, 0));
      }
    }
  }

  StatusOr<Tensor> Load(std::string_view key, std::string_view query, DType dtype) override {
    // A Save of shares keeps the earlier ones until the new ones are safe, and so reads them.
    const bool is_being_saved = saves_.contains(key) && CheckKeyFitsPlacement(key, true).ok();
    RETURN_IF_ERROR(Check(loads_.contains({key, query}) || is_being_saved, key));
    return gate_.storage_->Load(key, query, dtype);
  }

  StatusOr<Reservation> Reserve(std::string_view key) override {
    RETURN_IF_ERROR(Check(saves_.contains(key), key));
    return gate_.storage_->Reserve(key);
  }

  Status CheckSave(std::string_view key, const TensorType& type) override {
    RETURN_IF_ERROR(Check(saves_.contains(key), key));
    return gate_.storage_->CheckSave(key, type);
  }

  StatusOr<Publish> Prepare(std::string_view key, const Tensor& value) override {
    RETURN_IF_ERROR(Check(saves_.contains(key), key));
    ASSIGN_OR_RETURN(Publish publish, gate_.storage_->Prepare(key, value));
    return Publish([this, key = std::string(key), publish = std::move(publish)] {
      RETURN_IF_ERROR(publish());
      const std::lock_guard lock(mutex_);
      saved_.insert(key);
      return OkStatus();
    });
  }

  void Finish(const StatusOr<PartyResult>& outcome) override {
    if (!gate_.audit_) return;
    Json record = RecordOf(job_, outcome.ok() ? "finished" : "failed");
    if (outcome.ok()) {
      record["bytes_sent"] = outcome->stats.bytes_sent;
      record["reran_carefully"] = outcome->stats.reran_carefully;
      for (const auto& [tag, value] : outcome->outputs) {
        AddBounded(record, "outputs", {{"tag", Cut(tag)}, {"type", ToString(value.type())}});
      }
    } else {
      record["reason"] = Cut(Message(outcome.status()));
    }
    const std::lock_guard lock(mutex_);
    for (const std::string& key : saved_) AddBounded(record, "saved", key);
    gate_.Record(std::move(record));
  }

 private:
  // A worker without files has a more useful thing to say.
  Status Check(bool approved, std::string_view key) const {
    if (approved || !gate_.has_files_) return OkStatus();
    return Error(StatusCode::kPermissionDenied, "{} is not among the approved files", Excerpt(key));
  }

  ConsentGate& gate_;
  const Job& job_;
  std::set<std::pair<std::string_view, std::string_view>> loads_;
  std::set<std::string_view> saves_;
  std::mutex mutex_;  // Guards `saved_`.
  std::set<std::string> saved_;
};

ConsentGate::ConsentGate(std::unique_ptr<Storage> storage, fs::path state)
    : has_files_(storage != nullptr),
      storage_(storage ? std::move(storage) : NoStorage()),
      state_(std::move(state)) {}

StatusOr<std::unique_ptr<ConsentGate>> ConsentGate::Create(std::unique_ptr<Storage> storage,
                                                           const fs::path& state) {
  std::error_code error;
  std::unique_ptr<ConsentGate> gate(
      new ConsentGate(std::move(storage), state.empty() ? state : fs::absolute(state, error)));
  if (state.empty()) {
    if (gate->has_files_) {
      Log(Severity::kWarning, "without --state DIR, no program can be approved to use --storage");
    }
    return gate;
  }
  AuditLog& audit = gate->audit_.emplace(gate->state_);
  RETURN_IF_ERROR(audit.Append({{"event", "worker_started"}, {"release", Version()}}));
  RETURN_IF_ERROR(audit.Sync());
  // A copy elsewhere, such as in the system's journal, shows if the whole log is ever replaced.
  const AuditPosition end = audit.position();
  Log(Severity::kInfo, "audit log: record {} has the hash {}", end.records, end.hash);
  gate->syncer_ = std::thread([&self = *gate] {
    for (bool closing = false; !closing; self.Warn(self.audit_->Sync())) {
      std::unique_lock lock(self.mutex_);
      closing = self.closes_.wait_for(lock, kSyncInterval, [&] { return self.closing_; });
    }
  });
  return gate;
}

ConsentGate::~ConsentGate() {
  if (!syncer_.joinable()) return;
  Record({{"event", "worker_stopped"}});
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closes_.notify_one();
  syncer_.join();
}

StatusOr<std::unique_ptr<Grant>> ConsentGate::Admit(const Job& job,
                                                    absl::FunctionRef<Status()> before_counting) {
  std::vector<NodeId> operations;
  if (has_files_) operations = OwnFileOperations(job);
  const Status status = operations.empty() ? OkStatus() : Approve(job, before_counting);
  if (status.ok()) return std::make_unique<JobGrant>(*this, job, operations);
  if (audit_) {
    Json record = RecordOf(job, "refused");
    const std::string reason = Message(status);
    record["reason"] = Cut(reason.substr(0, reason.find('\n')));
    Record(std::move(record));
  }
  return status;
}

Status ConsentGate::Approve(const Job& job, absl::FunctionRef<Status()> before_counting) {
  if (!audit_) {
    return Error(StatusCode::kFailedPrecondition,
                 "{} has no --state folder, so it cannot approve a program that uses its files. "
                 "Its owner must start the worker with --state DIR, and run `moose approve PROGRAM "
                 "--session FILE --state DIR`",
                 SpellRole(job.role));
  }
  const StatusOr<Terms> asked = Terms::AskedBy(job);
  if (!asked.ok()) return At(SpellRole(job.role), asked.status());
  const auto unrecorded = [&](const Status& status) {
    return WithPrivateDetail(
        Error(StatusCode::kFailedPrecondition,
              "{} cannot record the run in its --state folder, and so does not start it; its log "
              "says why",
              SpellRole(job.role)),
        Message(status));
  };
  const Approvals approvals(state_);
  StatusOr<Approval> approval = approvals.Find(*asked);
  if (approval.ok() && approval->max_runs) {
    RETURN_IF_ERROR(before_counting());
    approval = approvals.Claim(*asked);
  }
  if (absl::IsPermissionDenied(approval.status())) return Refusal(job, *asked, approval.status());
  if (!approval.ok()) return unrecorded(approval.status());

  Json record = RecordOf(job, "started");
  record["approval"] = approval->terms.Id();
  if (approval->max_runs) record["run"] = approval->runs.at(job.role);
  for (const NodeId id : OwnFileOperations(job)) {
    const std::string_view key = Cut(FileString(job, id, 0));
    if (job.program->graph[id].op == Op::kSave) {
      AddBounded(record, "writes", key);
    } else {
      AddBounded(record, "reads", {{"key", key}, {"query", Cut(FileString(job, id, 1))}});
    }
  }
  record.update(Json::parse(WhatLeaves(job, asked->digest)));
  Status status = audit_->Append(std::move(record));
  if (status.ok()) status = audit_->Sync();
  return status.ok() ? status : unrecorded(status);
}

Status ConsentGate::Refusal(const Job& job, const Terms& asked, const Status& why) const {
  const StatusOr<fs::path> kept = KeepRefused(state_, asked, job.program->file);
  const std::string role = SpellRole(job.role), state = ShellWord(state_);
  const std::string steps =
      kept.ok() ? fmt::format(
                      "It is kept for review. {0}'s owner can run:\n  moose review {1}\n"
                      "  moose approve {1} --state {2}",
                      role, ShellWord(*kept), state)
                : fmt::format(
                      "It could not be kept for review. Send it to {}'s owner, who can run:\n"
                      "  moose approve PROGRAM --session FILE --guard {} --state {}",
                      role, Name(job.options.guard), state);
  const Status refusal = Error(
      StatusCode::kPermissionDenied, "{} must approve the program with digest {}{}.\n{}{}", role,
      asked.digest, why.message().empty() ? "" : "; it has an approval, but " + Message(why), steps,
      OtherOwners(job));
  const std::string detail = PrivateDetail(why) + Message(kept.status());
  return detail.empty() ? refusal : WithPrivateDetail(refusal, detail);
}

// As JSON: what others learn of this role's files, and who gets shares of them.
std::string ConsentGate::WhatLeaves(const Job& job, const std::string& digest) {
  const std::string key = digest + job.role;
  {
    const std::lock_guard lock(mutex_);
    if (what_leaves_.contains(key)) return what_leaves_[key];
  }
  const Graph& graph = job.program->graph;
  const RoleId self = graph.FindRole(job.role);
  const Review review = ReviewProgram(*job.program, job.options);
  Json record = Json::object();
  const auto add = [&](std::string_view kind, NodeId value, RoleSet to, bool submitter) {
    AddBounded(record, "leaves",
               {{"kind", kind},
                {"value", Cut(graph[value].name)},
                {"to", RoleNames(graph, to.reset(self))},
                {"to_submitter", submitter}});
  };
  // Values first, since the list is bounded.
  for (const bool values : {true, false}) {
    for (const Learning& each : review.learnings) {
      if (each.is_value() != values || !each.Concerns(self)) continue;
      add(Name(each.kind), each.value, each.learners, each.submitter);
    }
  }
  for (const Sharing& sharing : review.sharings) {
    if (sharing.from.files[self]) add("shares", sharing.value, sharing.trio, false);
  }
  const std::lock_guard lock(mutex_);
  if (what_leaves_.size() >= kMostCachedReviews) what_leaves_.clear();
  return what_leaves_[key] = Dump(record);
}

void ConsentGate::Record(Json record) { Warn(audit_->Append(std::move(record))); }

void ConsentGate::Warn(const Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  if (absl::Now() - last_warning_ < kWarningInterval) return;
  last_warning_ = absl::Now();
  Log(Severity::kError, "the audit log is losing records: {}", Message(status));
}

}  // namespace moose
