#include <iostream>

#include "choreographer/commands/review_page.h"
#include "worker/consent/records.h"

namespace moose {
namespace {

Json Operation(const Node& node) {
  return {{"operation", node.name}, {"line", node.line > 0 ? Json(node.line) : Json()}};
}

Json ToJson(const FileText& text) { return {{text.is_argument ? "argument" : "text", text.text}}; }

Json ToJson(const Graph& graph, const Provenance& from) {
  return {{"files_of", RoleNames(graph, from.files)},
          {"in_the_clear", RoleNames(graph, from.exposed)},
          {"arguments", from.arguments}};
}

Json ReviewAsJson(const Proposal& proposal, const Review& review) {
  const Graph& graph = proposal.program->graph;
  Json json = {{"version", 1}, {"program", proposal.name}, {"terms", ToJson(proposal.terms)}};
  for (const char* list : {"warnings", "files", "learnings", "sharings", "arguments", "protecting",
                           "saturating", "wrapping"}) {
    json[list] = Json::array();
  }
  const auto add = [&](const char* list, NodeId operation, const Json& fields) {
    json[list].emplace_back(Operation(graph[operation])).update(fields);
  };
  for (const Warning& warning : review.warnings) {
    constexpr const char* kKinds[] = {"in_the_clear", "only_secret", "signal"};
    add("warnings", review.learnings[warning.learning].operation,
        {{"kind", kKinds[static_cast<int>(warning.kind)]},
         {"owner", graph.roles[warning.owner]},
         {"text", DescribeWarning(graph, review, warning)}});
  }
  for (const FileUse& use : review.files) {
    add("files", use.operation,
        {{"role", graph.roles[use.role]},
         {"use", use.query ? "read" : "write"},
         {"key", ToJson(use.key)},
         {"query", use.query ? ToJson(*use.query) : Json()}});
  }
  for (const Learning& learning : review.learnings) {
    add("learnings", learning.operation,
        {{"kind", Name(learning.kind)},
         {"value", graph[learning.value].name},
         {"holders", RoleNames(graph, learning.holders)},
         {"learners", RoleNames(graph, learning.learners)},
         {"submitter", learning.submitter},
         {"from", ToJson(graph, learning.from)}});
  }
  for (const Sharing& sharing : review.sharings) {
    add("sharings", sharing.operation,
        {{"value", graph[sharing.value].name},
         {"among", RoleNames(graph, sharing.trio)},
         {"from", ToJson(graph, sharing.from)}});
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op != Op::kInput) continue;
    add("arguments", id,
        {{"name", node.Get<std::string>("arg_name")},
         {"type", ToString(node.result)},
         {"placement", graph.ToString(node.placement)}});
  }
  for (const NodeId id : review.protecting) {
    add("protecting", id, {{"text", DescribeProtection(graph[id])}});
  }
  for (const NodeId id : review.saturating) add("saturating", id, Json::object());
  for (const NodeId id : review.wrapping) add("wrapping", id, Json::object());
  return json;
}

}  // namespace

Status ReviewCommand(const ConsentFlags& flags) {
  ASSIGN_OR_RETURN(const Proposal proposal, ReadProposal(flags.proposal));
  const Review review = ReviewProgram(*proposal.program, {proposal.terms.guard});
  if (!flags.html.empty()) {
    RETURN_IF_ERROR(WriteFile(flags.html, ReviewAsHtml(ComposeReview(proposal, review))));
  }
  if (flags.json) {
    std::cout << Dump(ReviewAsJson(proposal, review), 2) << "\n";
  } else if (flags.html.empty()) {
    std::cout << ReviewAsText(ComposeReview(proposal, review));
  }
  return OkStatus();
}

}  // namespace moose
