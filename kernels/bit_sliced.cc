// The calls that run on packed values and planes.
#include "kernels/bits.h"
#include "kernels/families.h"

namespace moose {
namespace {

template <typename T>
Kernel Narrow(const KernelCall& call) {
  const BitKernels<T>& kernels = ChooseBitKernels<T>(call.cpu());
  const bool packs = call.op() == Op::kPack;
  const auto narrow = packs ? kernels.pack : kernels.to_planes;
  return Infallible(Kernel::Kind::kTile, packs ? "bit packing" : "bit transpose", call.cpu(),
                    [narrow, width = call.result().bits](const KernelArguments& a) {
                      narrow(a.in<T>(0), a.count, width, a.out<uint64_t>());
                    });
}

template <typename T>
Kernel Widen(const KernelCall& call) {
  const BitKernels<T>& kernels = ChooseBitKernels<T>(call.cpu());
  const bool packed = call.op() == Op::kUnpack;
  const auto widen = packed ? kernels.unpack : kernels.from_planes;
  const int first = packed ? 0 : static_cast<int>(call.node().Int("first"));
  const int width = packed ? call.operand(0).bits : static_cast<int>(call.node().Int("width"));
  return Infallible(Kernel::Kind::kTile, packed ? "bit packing" : "bit transpose", call.cpu(),
                    [=](const KernelArguments& a) {
                      widen(a.in<uint64_t>(0) + first * ((a.count + 63) / 64), a.count, width,
                            a.out<T>());
                    });
}

StatusOr<Kernel> RunCircuit(const KernelCall& call) {
  std::vector<int> widths;
  for (int i = 0; i < call.node().operands.size(); ++i) widths.push_back(call.operand(i).bits);
  const auto list = [&](std::string_view name) {
    return call.node().Get<Literal>(name).value.elements<const int32_t>();
  };
  ASSIGN_OR_RETURN(Circuit compiled,
                   Circuit::Create(widths, list("gates"), list("outputs"), call.cpu()));
  const auto circuit = std::make_shared<const Circuit>(std::move(compiled));
  return Infallible(Kernel::Kind::kTile, "bit-sliced gates", call.cpu(),
                    [circuit](const KernelArguments& a) {
                      circuit->Run(reinterpret_cast<const uint64_t* const*>(a.operands), a.count,
                                   a.out<uint64_t>());
                    });
}

// The sums are signed, so on the wide ring they are sign-extended.
Kernel SumTable(const KernelCall& call) {
  const Variant<TableSum> sum = ChooseTableSum(call.cpu());
  const Tensor table = call.node().Get<Literal>("table").value;
  const bool wide = call.result().dtype == DType::kRing128;
  return Infallible(Kernel::Kind::kTile, "table sum", sum.needs, [=](const KernelArguments& a) {
    int64_t narrow[kTile];
    sum.run(a.in<uint64_t>(0), a.count, table.elements<const int64_t>(),
            wide ? narrow : a.out<int64_t>());
    if (wide) std::copy_n(narrow, a.count, a.out<int128>());
  });
}

}  // namespace

StatusOr<Resolution> ResolveBitSliced(const KernelCall& call) {
  switch (call.op()) {
    case Op::kPack:
    case Op::kToPlanes:
      return VisitWord(call.operand(0).dtype, [&]<typename T>(T) { return Narrow<T>(call); });
    case Op::kUnpack:
    case Op::kFromPlanes:
      return VisitWord(call.result().dtype, [&]<typename T>(T) { return Widen<T>(call); });
    case Op::kCircuit: return RunCircuit(call);
    case Op::kTableSum: return SumTable(call);
    default: return std::nullopt;
  }
}

}  // namespace moose
