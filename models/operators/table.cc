#include "models/operators/table.h"

#include <absl/strings/str_split.h>

#include <set>

#include "ir/quoting.h"

namespace moose::models {
namespace {

// A later opset could give a known operator another meaning.
constexpr int64_t kLatestOpset = 29;
constexpr int64_t kLatestMlOpset = 5;

std::string FullName(std::string_view domain, std::string_view name) {
  return fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", name);
}

std::string Spelled(const OnnxAttribute& attribute) {
  if (attribute.texts.size() == 1) return attribute.texts[0];
  const bool is_number =
      attribute.texts.empty() && attribute.tensor && attribute.tensor->rank() == 0;
  return is_number ? fmt::to_string(attribute.tensor->known->front()) : "";
}

// Empty if the operator understands the attribute.
std::string Objection(const Operator& op, const std::string& name, const OnnxAttribute& attribute) {
  for (const auto entry : absl::StrSplit(op.attributes, ' ', absl::SkipEmpty())) {
    const std::vector<std::string> words = absl::StrSplit(entry, absl::ByAnyChar("=|"));
    if (words[0] != name) continue;
    const std::string value = Spelled(attribute);
    if (words.size() == 1 || std::count(words.begin() + 1, words.end(), value) > 0) return "";
    return fmt::format("attribute {} = {} of {}", name, Excerpt(value), op.name);
  }
  return fmt::format("attribute {} of {}", Excerpt(name), op.name);
}

}  // namespace

const std::map<std::string, Operator>& AllOperators() {
  static const auto& all = *[] {
    auto* table = new std::map<std::string, Operator>;
    const auto add = [&](std::string_view domain, const Operators& family) {
      for (const Operator& op : family) table->emplace(FullName(domain, op.name), op);
    };
    add("", ElementwiseOperators());
    add("", ShapeOperators());
    add("", NetworkOperators());
    add(kMlDomain, PipelineOperators());
    add(kMlDomain, TreeOperators());
    return table;
  }();
  return all;
}

const Operator* FindOperator(const OnnxNode& node) {
  const auto found = AllOperators().find(FullName(node.domain, node.op));
  return found == AllOperators().end() || found->second.name != node.op ? nullptr : &found->second;
}

void CheckSupported(const OnnxFile& file) {
  std::set<std::string> objections;
  for (const OnnxNode& node : file.nodes) {
    const Operator* op = FindOperator(node);
    if (op == nullptr) {
      objections.insert("operator " + Excerpt(FullName(node.domain, node.op)));
      continue;
    }
    const auto opset = file.opsets.find(node.domain);
    const std::string domain = node.domain.empty() ? "ai.onnx" : node.domain;
    if (opset == file.opsets.end()) {
      objections.insert(fmt::format("operators of {} without an opset", domain));
    } else if (opset->second > (node.domain.empty() ? kLatestOpset : kLatestMlOpset)) {
      objections.insert(fmt::format("opset {} of {}", opset->second, domain));
    }
    if (node.inputs.size() > op->most_inputs) {
      objections.insert(fmt::format("{} with {} inputs", op->name, node.inputs.size()));
    }
    for (const auto& [name, attribute] : node.attributes) {
      objections.insert(Objection(*op, name, attribute));
    }
  }
  objections.erase("");
  if (!objections.empty()) Reject("not supported: {}", fmt::join(objections, "; "));
}

}  // namespace moose::models
