// What the overflow guard needs of a host.
#include <algorithm>

#include "ir/crypto.h"
#include "kernels/families.h"
#include "kernels/fold.h"

namespace moose {
namespace {

Kernel FoldBits(const KernelCall& call) {
  const Variant<Fold> fold = ChooseFold(call.cpu());
  const size_t size = call.operand(1).ByteSize();
  return Infallible(Kernel::Kind::kWhole, "GF(2^128)", fold.needs, [=](const KernelArguments& a) {
    *a.out<uint128>() = fold.run(*a.in<uint128>(0), a.operands[1], size);
  });
}

Kernel Tag() {
  return Infallible(Kernel::Kind::kWhole, "HMAC", Cpu::kPortable, [](const KernelArguments& a) {
    constexpr size_t kSize = sizeof(uint128);
    HmacSha256({a.in<char>(0), kSize}, {a.in<char>(1), kSize}).copy(a.out<char>(), kSize);
  });
}

Kernel Require(const KernelCall& call) {
  const Status error =
      Error(call.node().Flag("retry") ? kGuardTripped : StatusCode::kInvalidArgument, "{}",
            call.node().Get<std::string>("error"));
  const int64_t count = call.operand(0).count();
  return {Kernel::Kind::kWhole, "scan", Cpu::kPortable, [=](const KernelArguments& a) {
            const uint8_t* bits = a.in<uint8_t>(0);
            const int64_t at = std::find(bits, bits + count, 1) - bits;
            if (at == count) return OkStatus();
            return count == 1 ? error : AtElement(error, at);
          }};
}

}  // namespace

Resolution ResolveGuard(const KernelCall& call) {
  switch (call.op()) {
    case Op::kFold: return FoldBits(call);
    case Op::kTag: return Tag();
    case Op::kRequire: return Require(call);
    case Op::kAfter:
    case Op::kAwait: return Kernel{Kernel::Kind::kAlias, "alias"};
    default: return std::nullopt;
  }
}

}  // namespace moose
