#include "models/import.h"

#include <set>

#include "ir/quoting.h"
#include "models/operators/table.h"

namespace moose {
namespace models {
namespace {

// Elements that any model may unfold to, such as by padding its trees, and more for each byte.
constexpr int64_t kFreeElements = int64_t{1} << 27;
constexpr int64_t kElementsPerByte = 16;

std::string Names(std::span<const OnnxPort> ports) {
  std::vector<std::string> names;
  for (const OnnxPort& port : ports) names.push_back(Excerpt(port.name));
  return fmt::format("{}", fmt::join(names, ", "));
}

std::vector<std::string> ChosenOutputs(const OnnxFile& file, const ImportOptions& options) {
  std::vector<std::string> names = options.outputs;
  for (const std::string& name : names) {
    if (std::ranges::count(file.outputs, name, &OnnxPort::name) > 0) continue;
    Reject("there is no output {}; there are {}", Excerpt(name), Names(file.outputs));
  }
  const bool has_scores = std::ranges::any_of(file.outputs, &OnnxPort::is_score);
  for (const OnnxPort& port : file.outputs) {
    if (options.outputs.empty() && (port.is_score || !has_scores)) names.push_back(port.name);
  }
  if (names.empty()) Reject("the model has no outputs");
  if (std::set(names.begin(), names.end()).size() < names.size()) Reject("an output is repeated");
  return names;
}

class Importer {
 public:
  // With `any_rows`, the first axis counts rows even where the file fixes its extent.
  Importer(const OnnxFile& file, const ImportOptions& options, int64_t budget, bool any_rows)
      : file_(file), options_(options), emitter_(options, budget), any_rows_(any_rows) {}

  Model Import() && {
    const std::vector<std::string> outputs = ChosenOutputs(file_, options_);
    FindUses(outputs);
    for (auto [name, value] : file_.initializers) {
      value.emitter = &emitter_;
      Define(name, value);
    }
    for (const auto& [name, dims] : options_.row_shapes) {
      if (std::ranges::count(file_.inputs, name, &OnnxPort::name) > 0) continue;
      Reject("there is no input {}; there are {}", Excerpt(name), Names(file_.inputs));
    }
    if (file_.inputs.empty()) Reject("the model has no inputs");
    for (const OnnxPort& port : file_.inputs) {
      Within("input " + Excerpt(port.name), [&] {
        Define(port.name, emitter_.Input(port.name, ElementOf(port.data_type), InputDims(port)));
      });
    }
    for (size_t i = 0; i < file_.nodes.size(); ++i) {
      const OnnxNode& node = file_.nodes[i];
      const std::string name = node.name.empty() ? fmt::to_string(i + 1) : Excerpt(node.name);
      Within(fmt::format("node {} ({})", name, node.op), [&] { Convert(node); });
    }
    for (const std::string& name : outputs) {
      Within("output " + Excerpt(name), [&] { emitter_.Output(name, Find(name)); });
    }
    return std::move(emitter_).Finish();
  }

 private:
  static void Within(const std::string& where, absl::FunctionRef<void()> step) try {
    step();
  } catch (const Refusal& refusal) {
    Refuse(At(where, refusal.status));
  }

  bool IsUsed(const std::string& name) const { return only_by_softmax_.contains(name); }

  // ONNX lists a node after those that it reads from.
  void FindUses(std::span<const std::string> outputs) {
    for (const std::string& name : outputs) only_by_softmax_[name] = false;
    for (auto node = file_.nodes.rbegin(); node != file_.nodes.rend(); ++node) {
      if (std::ranges::none_of(node->outputs, [&](const auto& name) { return IsUsed(name); })) {
        continue;
      }
      for (const std::string& name : node->inputs) {
        if (name.empty()) continue;
        only_by_softmax_.try_emplace(name, true).first->second &= node->op == "Softmax";
      }
    }
  }

  Dims InputDims(const OnnxPort& port) const {
    Dims dims = port.dims.value_or(Dims{-1});
    if (const auto given = options_.row_shapes.find(port.name);
        given != options_.row_shapes.end()) {
      dims.resize(1, -1);
      dims.insert(dims.end(), given->second.begin(), given->second.end());
    } else if (!port.dims || dims.empty()) {
      Reject("it needs a shape whose first axis counts rows; give the shape of one row");
    }
    if (any_rows_) dims[0] = -1;
    if (std::any_of(dims.begin() + 1, dims.end(), [](int64_t extent) { return extent <= 0; })) {
      Reject("only its first extent may be left open; give the shape of one row");
    }
    return dims;
  }

  void Define(const std::string& name, const Value& value) {
    if (!values_.emplace(name, value).second) Reject("{} is defined twice", Excerpt(name));
  }

  const Value& Find(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) Reject("no node before it gives {}", Excerpt(name));
    return found->second;
  }

  void Convert(const OnnxNode& node) {
    const Operator& op = *FindOperator(node);
    Call call{emitter_, node, file_.opsets.at(node.domain)};
    for (const std::string& name : node.outputs) call.wanted.push_back(IsUsed(name));
    if (std::ranges::count(call.wanted, true) == 0) return;
    call.feeds_only_softmax = call.wanted[0] && only_by_softmax_.at(node.outputs[0]);

    bool may_be_missing = false;
    for (const std::string& name : node.inputs) {
      const auto& input =
          call.inputs.emplace_back(name.empty() ? std::nullopt : std::optional(Find(name)));
      if (!input) continue;
      may_be_missing |= input->may_be_missing;
      if (input->element == Element::kText && op.accepts != Accepts::kAnything) {
        Reject("it cannot take text");
      }
    }
    if (may_be_missing && op.accepts == Accepts::kNumbers) {
      Reject("it cannot take missing values; only trees, Imputer and IsNaN can");
    }

    Results results = op.convert(call);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wanted[i]) continue;
      if (i >= results.size()) Reject("its output {} is not supported", i + 1);
      Value& result = results[i];
      result.may_be_missing = may_be_missing && op.accepts == Accepts::kAnything && !result.known;
      Define(node.outputs[i], result);
    }
  }

  const OnnxFile& file_;
  const ImportOptions& options_;
  Emitter emitter_;
  const bool any_rows_;
  absl::flat_hash_map<std::string, bool> only_by_softmax_;  // Has each value that is used.
  absl::flat_hash_map<std::string, Value> values_;
};

}  // namespace
}  // namespace models

StatusOr<Model> ImportOnnx(std::string_view bytes, const ImportOptions& options) {
  ASSIGN_OR_RETURN(const models::OnnxFile file, models::ReadOnnx(bytes));
  return ImportOnnx(file, options);
}

StatusOr<Model> ImportOnnx(const models::OnnxFile& file, const ImportOptions& options) try {
  models::CheckSupported(file);
  const int64_t budget = models::kFreeElements + models::kElementsPerByte * file.bytes;
  // Exporters write down the number of rows of their example, though most graphs work for any.
  const bool fixes_rows = std::ranges::any_of(file.inputs, [](const models::OnnxPort& port) {
    return port.dims && !port.dims->empty() && port.dims->front() > 0;
  });
  try {
    return models::Importer(file, options, budget, true).Import();
  } catch (const Refusal&) {
    if (!fixes_rows) throw;
    return models::Importer(file, options, budget, false).Import();
  }
} catch (const Refusal& refusal) {
  return models::Printable(refusal);
}

std::vector<std::string> SupportedOnnxOperators() {
  std::vector<std::string> names;
  for (const auto& [name, op] : models::AllOperators()) names.emplace_back(op.name);
  std::ranges::sort(names);
  return names;
}

}  // namespace moose
