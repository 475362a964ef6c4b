#include "choreographer/commands/review_page.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace moose {
namespace {

using Kind = Learning::Kind;
using Flow = ReviewPage::Flow;
using Section = ReviewPage::Section;

std::string Listed(std::vector<std::string> items) {
  if (items.size() < 2) return items.empty() ? "" : items[0];
  const std::string last = std::move(items.back());
  items.pop_back();
  return fmt::format("{} and {}", fmt::join(items, ", "), last);
}

std::vector<std::string> Names(const Graph& graph, const RoleSet& roles) {
  std::vector<std::string> names = RoleNames(graph, roles);
  for (std::string& name : names) name = Shown(name);
  return names;
}

std::string Who(const Graph& graph, const Learning& learning) {
  if (learning.submitter && learning.learners.count() == graph.roles.size()) return "everyone";
  std::vector<std::string> names = Names(graph, learning.learners);
  if (learning.submitter) names.emplace_back("the submitter");
  return Listed(std::move(names));
}

// A binary program has no lines.
std::string LineOf(const Node& node) {
  return node.line > 0 ? fmt::to_string(node.line) : Shown(node.name);
}

std::string What(const Graph& graph, const Learning& learning) {
  const std::string name = Shown(graph[learning.value].name);
  const Node& operation = graph[learning.operation];
  switch (learning.kind) {
    case Kind::kClear:
      return fmt::format("{}, in the clear from {}", name, Listed(Names(graph, learning.holders)));
    case Kind::kRevealed: return fmt::format("{}, revealed from shares", name);
    case Kind::kOutput:
      return fmt::format("{}, as the output {} of {}", name,
                         Shown(operation.Get<std::string>("tag")),
                         Listed(Names(graph, learning.holders)));
    case Kind::kShape:
      return fmt::format("the {} of {}",
                         operation.result.dtype == DType::kString ? "length" : "shape", name);
    case Kind::kCount: return fmt::format("how many bits of {} are 1", name);
    case Kind::kOutcome: return fmt::format("whether {} ({}) fails", name, Name(operation.op));
    case Kind::kGuard: return "whether the guard trips, and where";
    case Kind::kMatches: return fmt::format("the match count of {}, a join by tags", name);
  }
  return "";
}

std::string Whose(const Graph& graph, const Provenance& from) {
  std::vector<std::string> sources = Names(graph, from.files);
  if (from.arguments) sources.emplace_back("the submitter");
  return sources.empty() ? "nobody" : fmt::to_string(fmt::join(sources, ", "));
}

std::string Labelled(const Node& node) {
  return fmt::format("{} ({})", Shown(node.name), Name(node.op));
}

// How often each loop's body runs, since noise or a result in it is there many times over.
std::map<LoopId, std::string> Repetitions(const Graph& graph) {
  std::map<LoopId, std::string> texts = {{kNoLoop, ""}};
  for (const Node& node : graph.nodes) {
    if (!IsLoop(node.op)) continue;
    texts[node.loop] =
        (node.op == Op::kLoop ? fmt::format(", in each of {} iterations", node.Int("count"))
                              : fmt::format(", for each batch of {} rows", node.Int("size"))) +
        texts[graph.loops[node.loop].parent];
  }
  return texts;
}

class Composer {
 public:
  Composer(const Proposal& proposal, const Review& review)
      : proposal_(proposal),
        terms_(proposal.terms),
        graph_(proposal.program->graph),
        review_(review),
        reader_(terms_.role.empty() ? -1 : graph_.FindRole(terms_.role)) {}

  ReviewPage Compose() const {
    const std::string reader = reader_ < 0 ? "" : " for " + Shown(terms_.role);
    return {fmt::format("Review of {}{}", Shown(proposal_.name), reader),
            Facts(),
            {Warnings(), Files(), Values(), Protections(), Sharings(), SideEffects(), Arguments(),
             Checks()},
            Parties(),
            Flows()};
  }

 private:
  bool IsReaders(const Provenance& from) const { return reader_ >= 0 && from.files[reader_]; }
  bool Concerns(const Learning& learning) const {
    return reader_ >= 0 && learning.Concerns(reader_);
  }

  std::vector<std::pair<std::string, std::string>> Facts() const {
    std::vector<std::pair<std::string, std::string>> facts = {
        {"Digest", terms_.digest},
        {"Guard", std::string(Name(terms_.guard))},
        {"Submitter",
         terms_.submitter.empty() ? "any that the worker admits" : Shown(terms_.submitter)}};
    for (const auto& [role, identities] : terms_.players) {
      facts.emplace_back("Role " + Shown(role), "played by " + DescribeChoices(identities));
    }
    return facts;
  }

  // Who holds two roles, or a role and the submitter's place, learns what both do.
  void AddDoubleRoles(Section& section) const {
    std::map<std::string, std::vector<std::string>> parts;
    for (const auto& [role, identities] : terms_.players) {
      for (const std::string& identity : identities) parts[identity].push_back(Shown(role));
    }
    if (!terms_.submitter.empty()) parts[terms_.submitter].emplace_back("the submitter");
    for (const auto& [identity, roles] : parts) {
      if (roles.size() < 2) continue;
      section.rows.push_back({{fmt::format("{} is {}, and so learns what each of them learns.",
                                           Shown(identity), Listed(roles))}});
    }
  }

  Section Warnings() const {
    Section section{"Warnings"};
    std::vector<Warning> warnings = review_.warnings;
    std::ranges::stable_sort(warnings, {}, &Warning::kind);
    for (const Warning& warning : warnings) {
      section.rows.push_back(
          {{DescribeWarning(graph_, review_, warning)}, warning.owner == reader_});
    }
    std::ranges::stable_partition(section.rows, &ReviewPage::Row::stands_out);
    if (terms_.guard == Guard::kOff) {
      section.rows.push_back(
          {{"The guard is off: an overflow on shares gives a wrong number, and "
            "no error."}});
    }
    AddDoubleRoles(section);
    section.is_alarm = !section.rows.empty();
    if (!section.is_alarm) section.lead = "None: no party's stored data leaves it in the clear.";
    return section;
  }

  Section Files() const {
    Section section{"Files", "", {"Line", "Party", "Use", "File", "Content"}};
    for (const FileUse& use : review_.files) {
      const Node& node = graph_[use.operation];
      const std::string part = node.placement.is_secret() ? "its share of " : "";
      const std::string read =
          part.empty() && use.query ? DescribeColumns(use, terms_) : part + "a secret";
      section.rows.push_back({{LineOf(node), Shown(graph_.roles[use.role]),
                               use.query ? "reads" : "writes", DescribeKey(use, terms_),
                               use.query ? fmt::format("as {}: {}", Shown(node.name), read)
                                         : part + Shown(graph_[node.operands[1]].name) +
                                               ", in place of what is there"},
                              use.role == reader_});
    }
    if (section.rows.empty()) section.lead = "The program uses no file, and so needs no approval.";
    return section;
  }

  ReviewPage::Row RowOf(const Learning& learning) const {
    return {{LineOf(graph_[learning.operation]), Who(graph_, learning),
             What(graph_, learning) + repetitions_.at(graph_[learning.operation].loop),
             Whose(graph_, learning.from)},
            Concerns(learning)};
  }

  Section Values() const {
    Section section{"Who learns which value",
                    "A result says something about all that it is computed from. Whether that is "
                    "too much depends on the formula, which is for you to judge.",
                    {"Line", "Who", "Learns", "From the data of"}};
    size_t harmless = 0;
    for (const Learning& learning : review_.learnings) {
      if (!learning.is_value() && learning.kind != Kind::kMatches) continue;
      const bool matters =
          learning.from.files.any() || learning.from.arguments || learning.submitter;
      matters ? section.rows.push_back(RowOf(learning)) : void(++harmless);
    }
    if (section.rows.empty())
      section.lead = "Nobody learns a value that comes from another's data.";
    if (std::ranges::count(review_.learnings, Kind::kOutput, &Learning::kind) == 0) {
      section.lead += " The submitter receives no value.";
    }
    if (harmless > 0) {
      section.lead += fmt::format(
          " Values that move, but hold only constants, shapes or random numbers: {}.", harmless);
    }
    return section;
  }

  Section Protections() const {
    Section section{"Small groups and noise",
                    "These protect only the results that are computed from them.",
                    {"Line", "Operation", "It"}};
    for (const NodeId id : review_.protecting) {
      section.rows.push_back({{LineOf(graph_[id]), Labelled(graph_[id]),
                               DescribeProtection(graph_[id]) + repetitions_.at(graph_[id].loop)}});
    }
    if (section.rows.empty()) section.lead = "The program neither groups rows nor adds noise.";
    return section;
  }

  Section Sharings() const {
    Section section{"What is secret-shared",
                    "One of the three alone learns nothing from its shares. Any two together can "
                    "rebuild the value.",
                    {"Line", "Value", "Among", "From the data of"}};
    for (const Sharing& sharing : review_.sharings) {
      if (sharing.from.files.none() && !sharing.from.arguments) continue;
      section.rows.push_back({{LineOf(graph_[sharing.operation]), Shown(graph_[sharing.value].name),
                               Listed(Names(graph_, sharing.trio)), Whose(graph_, sharing.from)},
                              IsReaders(sharing.from)});
    }
    if (section.rows.empty()) section.lead = "Nobody's data.";
    return section;
  }

  Section SideEffects() const {
    Section section{"Shapes, counts and failures",
                    "Every party and the submitter learn these. A shape includes the number of "
                    "rows. A failure names the operation, but no value. In a loop it also names "
                    "the iteration, which may stand for a row.",
                    {"Line", "Everyone learns", "From the data of"}};
    for (const Kind kind : {Kind::kCount, Kind::kShape, Kind::kOutcome, Kind::kGuard}) {
      for (const Learning& learning : review_.learnings) {
        if (learning.kind != kind) continue;
        ReviewPage::Row& row = section.rows.emplace_back(RowOf(learning));
        row.cells.erase(row.cells.begin() + 1);
        if (kind == Kind::kGuard) row.cells[0] += " on";
      }
    }
    if (section.rows.empty()) section.lead = "None.";
    return section;
  }

  Section Arguments() const {
    Section section{"What the submitter chooses",
                    "An approval fixes only the arguments that name a file or columns. The others "
                    "can differ in each run, so limit the runs if results could be combined.",
                    {"Line", "Argument", "Given to", "Type", "Choice"}};
    const std::set<std::string> naming = FileArguments(*proposal_.program, "");
    for (const Node& node : graph_.nodes) {
      if (node.op != Op::kInput) continue;
      const std::string& name = node.Get<std::string>("arg_name");
      std::vector<std::string> takers;
      for (const RoleId role : node.placement.members())
        takers.push_back(Shown(graph_.roles[role]));
      std::string choice = node.placement.is_secret() ? "any value, and its shares" : "any value";
      if (naming.contains(name)) {
        choice = terms_.arguments.contains(name) ? DescribeChoices(terms_.arguments.at(name))
                                                 : "only values listed with --allow";
      }
      section.rows.push_back(
          {{LineOf(node), Shown(name), Listed(takers), ToString(node.result), choice}});
    }
    if (section.rows.empty()) section.lead = "Nothing: the program takes no arguments.";
    return section;
  }

  Section Checks() const {
    Section section{"Where the guard is off", "", {"Line", "Operation", "Instead of failing, it"}};
    const auto add = [&](const std::vector<NodeId>& operations, const char* effect) {
      for (const NodeId id : operations) {
        const Node& node = graph_[id];
        section.rows.push_back({{LineOf(node), Labelled(node), effect}});
      }
    };
    add(review_.saturating, "saturates");
    add(review_.wrapping, "wraps around, as rings do");
    if (terms_.guard == Guard::kOff) {
      section.lead = "Everywhere on shares, by --guard off.";
    } else if (section.rows.empty()) {
      section.lead = "Nowhere: a fixed-point overflow ends the run with an error.";
    }
    return section;
  }

  std::vector<ReviewPage::Party> Parties() const {
    std::vector<ReviewPage::Party> parties;
    for (const std::string& role : graph_.roles) {
      parties.push_back({Shown(role), {}, role == terms_.role});
    }
    for (const FileUse& use : review_.files) {
      parties[use.role].notes.push_back(
          fmt::format("{} {}", use.query ? "reads" : "writes", DescribeKey(use, terms_)));
    }
    parties.push_back({"the submitter"});
    if (std::ranges::count(review_.learnings, Kind::kOutput, &Learning::kind) == 0) {
      parties.back().notes = {"receives no value"};
    }
    return parties;
  }

  std::vector<Flow> Flows() const {
    const int submitter = static_cast<int>(graph_.roles.size());
    std::map<std::tuple<int, int, Flow::Kind>, std::vector<std::string>> arrows;
    const auto add = [&](int from, int to, Flow::Kind kind, NodeId value) {
      arrows[{from, to, kind}].push_back(Shown(graph_[value].name));
    };
    const auto first_of = [&](const RoleSet& roles) {
      int role = 0;
      while (!roles[role]) ++role;
      return role;
    };
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (node.op != Op::kInput) continue;
      const bool is_secret = node.placement.is_secret();
      add(submitter, is_secret ? Flow::kSecret : node.host(),
          is_secret ? Flow::Kind::kShares : Flow::Kind::kClear, id);
    }
    for (const Sharing& sharing : review_.sharings) {
      const bool matters = sharing.from.files.any() || sharing.from.arguments;
      if (!matters || graph_[sharing.value].placement.is_secret()) continue;
      add(first_of(sharing.holders), Flow::kSecret, Flow::Kind::kShares, sharing.value);
    }
    std::vector<bool> warned(review_.learnings.size());
    for (const Warning& warning : review_.warnings) warned[warning.learning] = true;
    for (size_t i = 0; i < review_.learnings.size(); ++i) {
      const Learning& learning = review_.learnings[i];
      const bool matters =
          learning.from.files.any() || learning.from.arguments || learning.submitter;
      if (!learning.is_value() || !matters) continue;
      const bool revealed = learning.kind == Kind::kRevealed;
      const Flow::Kind usual = revealed ? Flow::Kind::kRevealed : Flow::Kind::kClear;
      for (int to = 0; to <= submitter; ++to) {
        if (!(to == submitter ? learning.submitter : learning.learners[to])) continue;
        add(revealed ? Flow::kSecret : first_of(learning.holders), to,
            warned[i] ? Flow::Kind::kAlarm : usual, learning.value);
      }
    }
    std::vector<Flow> flows;
    for (auto& [ends, values] : arrows) {
      flows.push_back({std::get<0>(ends), std::get<1>(ends), std::get<2>(ends), std::move(values)});
    }
    return flows;
  }

  const Proposal& proposal_;
  const Terms& terms_;
  const Graph& graph_;
  const Review& review_;
  const std::map<LoopId, std::string> repetitions_ = Repetitions(graph_);
  const int reader_;
};

}  // namespace

ReviewPage ComposeReview(const Proposal& proposal, const Review& review) {
  return Composer(proposal, review).Compose();
}

std::string DescribeWarning(const Graph& graph, const Review& review, const Warning& warning) {
  const Learning& learning = review.learnings[warning.learning];
  const Node& node = graph[learning.operation];
  const std::string where =
      node.line > 0 ? fmt::format("Line {}", node.line) : "At " + LineOf(node);
  const std::string owner = Shown(graph.roles[warning.owner]), who = Who(graph, learning);
  const std::string value = Shown(graph[learning.value].name);
  switch (warning.kind) {
    case Warning::Kind::kInClear:
      return fmt::format("{}: {}'s data leaves in the clear: {} goes to {}.", where, owner, value,
                         who);
    case Warning::Kind::kOnlySecret:
      return fmt::format(
          "{}: {} goes to {}, and may give {}'s data away: no third party's secret hides it.",
          where, value, who, owner);
    case Warning::Kind::kSignal:
      return fmt::format("{}: everyone learns {}, which depends on {}'s data{}.", where,
                         What(graph, learning), owner,
                         learning.from.arguments ? " and on what the submitter chooses" : "");
  }
  return "";
}

}  // namespace moose
