// Decrypt. Each element is an AES-128-GCM message of one block, with or without its tag.
#include "compiler/lowering/values.h"
#include "protocols/aes.h"
#include "protocols/comparison.h"
#include "protocols/guard.h"

namespace moose {
namespace {

constexpr int kNonceBits = 96, kBlockBits = 128;

// The rows that spell a big-endian number, turned so that its lowest bit comes first.
Layout Field(const Dims& dims, int first, int count) {
  Layout rows = Layout::Range(dims, 0, first, count);
  rows.offset += (count - 1) * rows.strides[0];
  rows.strides[0] = -rows.strides[0];
  return rows;
}

// Where the parts of the two operands lie.
struct Fields {
  Layout key, nonce, block;
  std::optional<Layout> tag;
};

Fields FieldsOf(const Node& node, const Dims& key, DType dtype, const Dims& ciphertext) {
  const Precision declared = PrecisionOf(node.result).value_or(kDecryptedPrecision);
  if (node.result.dtype != DType::kFixed128 ||
      declared.fractional != kDecryptedPrecision.fractional) {
    Refuse(
        InvalidArgument("the result is Fixed128(24, 40), but is declared as {}; Cast it afterwards",
                        ToString(node.result)));
  }
  if (key.empty() || key[0] != kBlockBits) {
    Refuse(InvalidArgument("the key has shape {}, but its first axis must hold 128 bits",
                           ToString(key)));
  }
  const bool tagged = node.Flag("tagged");
  const int rows = kNonceBits + kBlockBits * (tagged ? 2 : 1);
  if (dtype != DType::kBit || ciphertext.empty() || ciphertext[0] != rows) {
    Refuse(InvalidArgument(
        "the ciphertext is {}, but its first axis must hold {} bits: 96 of nonce, 128 of block{}",
        ToString(TensorType{dtype, ciphertext}), rows,
        tagged ? " and 128 of tag" : ", and a tag only with `tagged = true`"));
  }
  const auto elements = [](const Dims& dims) { return Dims(dims.begin() + 1, dims.end()); };
  if (!Layout::Broadcast(elements(key), elements(ciphertext)).ok()) {
    Refuse(InvalidArgument(
        "a key of shape {} does not suit a ciphertext of shape {}: after the first axis, it must "
        "broadcast to it",
        ToString(key), ToString(ciphertext)));
  }
  Fields fields{Field(key, 0, kBlockBits), Field(ciphertext, 0, kNonceBits),
                Field(ciphertext, kNonceBits, kBlockBits)};
  if (tagged) fields.tag = Field(ciphertext, kNonceBits + kBlockBits, kBlockBits);
  return fields;
}

}  // namespace

// Nobody has checked a plaintext, so on both placements it may be anything that the ring holds.

Clear DecryptOnHost(const Node& node, Wire key, Wire ciphertext) {
  const Fields fields = FieldsOf(node, key.dims(), ciphertext.dtype(), ciphertext.dims());
  const auto number = [](Wire bits, const Layout& field) {
    return Emit(Op::kBitCompose, {View(bits, field)}, {}, DType::kRing128);
  };
  std::vector<Wire> operands = {number(key, fields.key), number(ciphertext, fields.nonce),
                                number(ciphertext, fields.block)};
  if (fields.tag) operands.push_back(number(ciphertext, *fields.tag));
  return {key.builder().Emit(Op::kGcm, key.host(), operands), DType::kFixed128, kDecryptedPrecision,
          Bound::OfSignedBits(kBlockBits)};
}

Number DecryptOnShares(const Node& node, const Number& key, const Number& ciphertext) {
  const Shared& bits = ciphertext.shares;
  const Fields fields = FieldsOf(node, key.shares.dims, bits.ring, bits.dims);
  const SharedAes aes(View(key.shares, fields.key));
  const Shared nonce = View(bits, fields.nonce), block = View(bits, fields.block);
  if (fields.tag) {  // Enforced and not just reported, so that it holds with the guard off too.
    key.guard->Enforce({aes.IsForged(nonce, block, View(bits, *fields.tag)),
                        std::string(kForgedCiphertext), bits.trio->builder().origin()});
  }
  return {key.guard, Compose(aes.DecryptGcm(nonce, block), DType::kRing128),
          Bound::OfSignedBits(kBlockBits), kDecryptedPrecision};
}

}  // namespace moose
