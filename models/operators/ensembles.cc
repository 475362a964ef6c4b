// Reads the attributes of ONNX's three operators for tree ensembles.
#include <map>
#include <set>

#include "ir/quoting.h"
#include "models/operators/call.h"
#include "models/trees.h"

namespace moose::models {
namespace {

constexpr std::string_view kBranches[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                          "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
constexpr std::string_view kAggregates[] = {"AVERAGE", "SUM", "MIN", "MAX"};
constexpr std::string_view kTransforms[] = {"NONE", "SOFTMAX", "LOGISTIC"};

template <typename Enum>
Enum Named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) Reject("{} is not supported", Excerpt(name));
  return static_cast<Enum>(found - names.begin());
}

template <typename List>
List OfLength(std::string_view attribute, List list, size_t length) {
  if (list.size() != length) Reject("{} has {} entries, not {}", attribute, list.size(), length);
  return list;
}

Dims Ints(const Call& call, std::string_view attribute, size_t length) {
  return OfLength(attribute, call.Ints(attribute), length);
}

Dims MissingFlags(const Call& call, size_t length) {
  constexpr std::string_view kName = "nodes_missing_value_tracks_true";
  const Dims flags = call.Ints(kName, {});
  return flags.empty() ? Dims(length, 0) : OfLength(kName, flags, length);
}

// From opset 3 on, a tensor can give the same list in doubles.
std::vector<double> Reals(const Call& call, const std::string& attribute, bool optional = false) {
  const std::string tensor = attribute + "_as_tensor";
  if (call.Has(attribute) && call.Has(tensor)) Reject("{} is given twice", attribute);
  if (optional && !call.Has(attribute) && !call.Has(tensor)) return {};
  return *call.Reals(call.Has(tensor) ? tensor : attribute).known;
}

int64_t Within(int64_t position, size_t count, std::string_view what) {
  if (position < 0 || position >= count) Reject("{} is out of range", what);
  return position;
}

// `prefix` starts the names of the leaves' attributes.
Ensemble ReadByIds(const Call& call, const std::string& prefix, int64_t outputs) {
  const Dims trees = call.Ints("nodes_treeids");
  const size_t count = trees.size();
  const Dims ids = Ints(call, "nodes_nodeids", count);
  std::map<std::pair<int64_t, int64_t>, int64_t> positions;
  for (size_t i = 0; i < count; ++i) {
    if (!positions.try_emplace({trees[i], ids[i]}, i).second) Reject("a node's id is repeated");
  }
  const auto find = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end()) Reject("tree {} has no node {}", tree, id);
    return found->second;
  };

  Ensemble ensemble{.nodes = std::vector<TreeNode>(count), .outputs = outputs};
  const auto modes = OfLength("nodes_modes", call.Texts("nodes_modes"), count);
  const auto values = OfLength("nodes_values", Reals(call, "nodes_values"), count);
  const Dims features = Ints(call, "nodes_featureids", count), missing = MissingFlags(call, count);
  const Dims if_true = Ints(call, "nodes_truenodeids", count);
  const Dims if_false = Ints(call, "nodes_falsenodeids", count);
  std::vector<bool> is_child(count);
  for (size_t i = 0; i < count; ++i) {
    const auto branch = Named<Branch>(kBranches, modes[i]);
    if (branch == Branch::kLeaf) continue;
    TreeNode& node = ensemble.nodes[i];
    node = {branch,
            features[i],
            {values[i]},
            missing[i] != 0,
            find(trees[i], if_true[i]),
            find(trees[i], if_false[i])};
    is_child[node.if_true] = is_child[node.if_false] = true;
  }
  std::map<int64_t, int> roots;
  for (size_t i = 0; i < count; ++i) {
    roots[trees[i]] += !is_child[i];
    if (!is_child[i]) ensemble.roots.push_back(static_cast<int64_t>(i));
  }
  for (const auto& [tree, found] : roots) {
    if (found != 1) Reject("tree {} has {} roots", tree, found);
  }

  const std::vector<double> weights = Reals(call, prefix + "_weights");
  const Dims leaf_trees = Ints(call, prefix + "_treeids", weights.size());
  const Dims leaf_ids = Ints(call, prefix + "_nodeids", weights.size());
  const Dims targets = Ints(call, prefix + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    TreeNode& leaf = ensemble.nodes[find(leaf_trees[i], leaf_ids[i])];
    if (leaf.branch != Branch::kLeaf) Reject("a weight belongs to a node that is not a leaf");
    leaf.votes.push_back({Within(targets[i], outputs, "a class or target"), weights[i]});
  }
  return ensemble;
}

// Base values are added even where there are none, so that the program does not show it.
Value Scores(const Call& call, const Ensemble& ensemble, std::vector<double> base) {
  const Value votes = Predict(ensemble, FeatureRows(call));
  if (base.size() <= 1) base.assign(ensemble.outputs, base.empty() ? 0 : base[0]);
  return votes +
         call.emitter.Weights({ensemble.outputs}, OfLength("base_values", base, ensemble.outputs));
}

int64_t Targets(const Call& call, std::optional<int64_t> otherwise) {
  const int64_t targets = call.Int("n_targets", otherwise);
  if (targets < 1) Reject("n_targets must be positive");
  return targets;
}

Value Regressor(const Call& call) {
  Ensemble ensemble = ReadByIds(call, "target", Targets(call, 1));
  ensemble.aggregate = Named<Aggregate>(kAggregates, call.Text("aggregate_function", "SUM"));
  return PostTransformed(Scores(call, ensemble, Reals(call, "base_values", true)),
                         call.Text("post_transform", "NONE"));
}

// With two classes and weights for only one, exporters mean the second class's score. As in ONNX
// Runtime, it is a margin if it is yet to be transformed or a weight is negative.
Results TwoClassesByOneScore(const Call& call, Ensemble ensemble, const Value& labels) {
  const std::string transform = call.Text("post_transform", "NONE");
  std::vector<double> base = Reals(call, "base_values", true);
  if (base.size() == 2 && base[0] == base[1]) base.pop_back();
  if (base.size() > 1 || transform == "SOFTMAX") {
    Reject("one score for two classes has no agreed meaning with SOFTMAX or two base values");
  }
  bool is_margin = transform == "LOGISTIC";
  ensemble.outputs = 1;
  for (TreeNode& node : ensemble.nodes) {
    for (Vote& vote : node.votes) {
      vote.output = 0;
      is_margin |= vote.weight < 0;
    }
  }
  const Value score = Scores(call, ensemble, base);
  const auto both = [](const Value& total, const Value& second) {
    return Joined({{total - second, second}}, 1);
  };
  const Value second = PostTransformed(score, transform);
  if (transform == "LOGISTIC") {
    return LabelsAndScores(call, labels, both(Scalar(score, 0), score),
                           both(Scalar(score, 1), second));
  }
  const Value scores = both(call.emitter.Weights({}, {is_margin ? 0.0 : 1.0}), second);
  return LabelsAndScores(call, labels, scores, scores);
}

Results Classifier(const Call& call) {
  const Value labels = ClassLabels(call, "classlabels_int64s");
  const Ensemble ensemble = ReadByIds(call, "class", labels.dims[0]);
  const Dims classes = call.Ints("class_ids");
  if (ensemble.outputs == 2 && std::set(classes.begin(), classes.end()).size() == 1) {
    return TwoClassesByOneScore(call, ensemble, labels);
  }
  const Value scores = Scores(call, ensemble, Reals(call, "base_values", true));
  return LabelsAndScores(call, labels, scores,
                         PostTransformed(scores, call.Text("post_transform", "NONE")));
}

// Of opset 5, where nodes and leaves are in separate lists.
Value TreeEnsemble(const Call& call) {
  const Dims modes = call.Ints("nodes_modes");
  const size_t count = modes.size();
  const std::vector<double> weights = Reals(call, "leaf_weights");
  const auto splits = OfLength("nodes_splits", Reals(call, "nodes_splits"), count);
  const Dims features = Ints(call, "nodes_featureids", count), missing = MissingFlags(call, count);
  const auto children = [&](const std::string& side) {
    Dims ids = Ints(call, "nodes_" + side + "nodeids", count);
    const Dims is_leaf = Ints(call, "nodes_" + side + "leafs", count);
    for (size_t i = 0; i < count; ++i) {
      ids[i] = is_leaf[i] != 0 ? std::ssize(modes) + Within(ids[i], weights.size(), "a leaf")
                               : Within(ids[i], count, "a node");
    }
    return ids;
  };
  const Dims if_true = children("true"), if_false = children("false");

  Ensemble ensemble{.outputs = Targets(call, {}),
                    .aggregate = static_cast<Aggregate>(call.Int("aggregate_function", 1))};
  const std::vector<double> members = Reals(call, "membership_values", true);
  auto member = members.begin();
  for (size_t i = 0; i < count; ++i) {
    const auto branch = static_cast<Branch>(Within(modes[i], std::size(kBranches) - 1, "a mode"));
    std::vector<double> values = {splits[i]};
    if (branch == Branch::kMember) {
      if (member == members.end()) Reject("membership_values has too few sets");
      const auto end = std::find_if(member, members.end(), [](double x) { return std::isnan(x); });
      values.assign(member, end);
      member = end == members.end() ? end : end + 1;
    }
    ensemble.nodes.push_back(
        {branch, features[i], values, missing[i] != 0, if_true[i], if_false[i]});
  }
  const Dims targets = Ints(call, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    ensemble.nodes.push_back(
        {.votes = {{Within(targets[i], ensemble.outputs, "a target"), weights[i]}}});
  }
  for (const int64_t root : call.Ints("tree_roots")) {
    ensemble.roots.push_back(Within(root, count, "a root"));
  }
  return PostTransformed(Predict(ensemble, FeatureRows(call)).As(FeatureRows(call).element),
                         kTransforms[call.Int("post_transform", 0)]);
}

}  // namespace

Operators TreeOperators() {
  // Hit rates are hints for speed.
  const std::string nodes =
      "base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates "
      "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids "
      "nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor "
      "post_transform=NONE|LOGISTIC|SOFTMAX ";
  return {
      {"TreeEnsembleRegressor", 1,
       nodes + "aggregate_function=AVERAGE|SUM|MIN|MAX n_targets target_ids target_nodeids "
               "target_treeids target_weights target_weights_as_tensor",
       Regressor, Accepts::kMissing},
      {"TreeEnsembleClassifier", 1,
       nodes + "class_ids class_nodeids class_treeids class_weights class_weights_as_tensor "
               "classlabels_int64s classlabels_strings",
       Classifier, Accepts::kMissing},
      {"TreeEnsemble", 1,
       "aggregate_function=0|1|2|3 leaf_targetids leaf_weights membership_values n_targets "
       "nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_hitrates "
       "nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs "
       "nodes_truenodeids post_transform=0|1|2 tree_roots",
       TreeEnsemble, Accepts::kMissing},
  };
}

}  // namespace moose::models
