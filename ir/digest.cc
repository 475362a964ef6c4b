#include "ir/digest.h"

#include "ir/crypto.h"

namespace moose {
namespace {

// Gathers small fields, since a call into OpenSSL for each would cost more than the hashing.
class Fields {
 public:
  void Add(int64_t number) { pending_.append(reinterpret_cast<const char*>(&number), 8); }
  void Add(std::monostate) {}
  void Add(const std::string& text) { AddBytes(text); }
  void Add(const Key& key) { pending_.append(key.begin(), key.end()); }
  void Add(const Type& type) {
    Add(static_cast<int64_t>(type.family) << 48 | static_cast<int64_t>(type.dtype) << 40 |
        static_cast<int64_t>(type.shape_family) << 32 |
        int64_t{static_cast<uint16_t>(type.integral)} << 16 |
        static_cast<uint16_t>(type.fractional));
  }
  void Add(const SliceRange& range) {
    for (const auto& part : {std::optional(range.start), range.end, range.step}) {
      Add(part.has_value());
      Add(part.value_or(0));
    }
  }
  void Add(const Literal& literal) {
    Add(static_cast<int64_t>(literal.kind));
    Add(literal.fractional);
    Add(static_cast<int64_t>(literal.value.dtype()));
    Add(literal.value.type().bits);
    Add(literal.value.dims());
    AddBytes(literal.value.AsString());
  }
  void Add(const Attribute& attribute) {
    Add(static_cast<int64_t>(attribute.index()));
    std::visit([&](const auto& value) { Add(value); }, attribute);
  }
  template <std::ranges::sized_range List>
  void Add(const List& list) {
    Add(static_cast<int64_t>(list.size()));
    for (const auto& item : list) Add(item);
  }
  void Add(const Node& node) {
    Add(static_cast<int64_t>(node.op) << 16 | static_cast<int64_t>(node.placement.kind) << 8 |
        node.variadic);
    Add(node.placement.members());
    Add(node.operands);
    // Stored approvals hold digests from before a Save had this attribute.
    const bool is_plain_save = node.op == Op::kSave && !node.GetIf<Dims>("stored_as");
    Add(is_plain_save ? Attributes() : node.attributes);
    Add(node.argument_types);
    Add(node.result);
    Add(node.name);
    if (node.loop != kNoLoop) Add(node.loop);
    if (pending_.size() < 1 << 15) return;
    hash_.Add(pending_);
    pending_.clear();
  }

  std::string Finish() { return hash_.Add(pending_).Finish(); }

 private:
  void AddBytes(std::string_view bytes) {
    Add(static_cast<int64_t>(bytes.size()));
    pending_ += bytes;
  }

  Sha256 hash_;
  std::string pending_;
};

}  // namespace

std::string Digest(const Graph& graph) {
  Fields fields;
  fields.Add(graph.roles);
  fields.Add(graph.nodes);
  for (const Loop& loop : graph.loops) fields.Add(std::array<int64_t, 2>{loop.parent, loop.count});
  return fields.Finish();
}

}  // namespace moose
