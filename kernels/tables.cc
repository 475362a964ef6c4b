// Kernels that match and group rows in the clear.
#include <absl/container/flat_hash_map.h>
#include <openssl/evp.h>

#include <map>
#include <memory>

#include "kernels/bits.h"
#include "kernels/families.h"

namespace moose {
namespace {

// From an id, in halves, to its row.
using Rows = absl::flat_hash_map<std::pair<uint64_t, uint64_t>, int64_t>;

std::pair<uint64_t, uint64_t> Halves(uint128 id) {
  return {static_cast<uint64_t>(id), static_cast<uint64_t>(id >> 64)};
}

StatusOr<Rows> RowsOf(std::span<const uint128> ids) {
  Rows rows;
  rows.reserve(ids.size());
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (!rows.emplace(Halves(ids[i]), i).second) {
      return AtElement(InvalidArgument("{}", kDuplicateIds), i);
    }
  }
  return rows;
}

Status Pseudonyms(const KernelArguments& a) {
  RETURN_IF_ERROR(RowsOf({a.in<uint128>(1), static_cast<size_t>(a.count)}).status());
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(
      EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  MOOSE_CHECK(EVP_EncryptInit_ex(context.get(), EVP_aes_128_ecb(), nullptr, a.in<uint8_t>(0),
                                 nullptr) == 1);
  constexpr int kBlock = sizeof(uint128);
  for (int64_t first = 0; first < a.count; first += kTile) {
    int size = static_cast<int>(std::min(kTile, a.count - first)) * kBlock;
    MOOSE_CHECK(EVP_EncryptUpdate(context.get(), a.out<uint8_t>() + first * kBlock, &size,
                                  a.in<uint8_t>(1) + first * kBlock, size) == 1);
  }
  return OkStatus();
}

Status Match(const std::vector<size_t>& sizes, const KernelArguments& a) {
  std::vector<Rows> tables;
  for (int t = 0; t < sizes.size(); ++t) {
    ASSIGN_OR_RETURN(tables.emplace_back(), RowsOf({a.in<uint128>(t), sizes[t]}));
  }
  std::vector<uint128> common;
  std::copy_if(a.in<uint128>(0), a.in<uint128>(0) + sizes[0], std::back_inserter(common),
               [&](uint128 id) {
                 return std::all_of(tables.begin() + 1, tables.end(),
                                    [&](const Rows& rows) { return rows.contains(Halves(id)); });
               });
  int64_t* out = a.out<int64_t>();
  for (int t = 0; t < sizes.size(); ++t) {
    std::vector<bool> matched(sizes[t]);
    for (const uint128 id : common) matched[*out++ = tables[t].at(Halves(id))] = true;
    for (int64_t row = 0; row < sizes[t]; ++row) {
      if (!matched[row]) *out++ = row;
    }
  }
  std::fill(std::fill_n(out, common.size(), 1), a.out<int64_t>() + a.count, 0);
  return OkStatus();
}

template <typename T>
Kernel GroupBy(const KernelCall& call) {
  const int64_t rows = call.result().dims[0], keys = call.operand(1).dims[1];
  const int64_t columns = call.operand(2).dims[1], min_count = call.node().Int("min_count");
  const int64_t first_maximum = columns - call.node().Int("maxima");
  const int64_t first_minimum = first_maximum - call.node().Int("minima");
  using Sum = std::conditional_t<std::is_floating_point_v<T>, T, uint128>;
  return {Kernel::Kind::kWhole, "tree", Cpu::kPortable, [=](const KernelArguments& a) {
            std::map<std::vector<T>, std::pair<int64_t, std::vector<T>>> groups;
            for (int64_t i = 0; i < rows; ++i) {
              if (a.in<uint8_t>(0)[i] == 0) continue;
              const T *key = a.in<T>(1) + i * keys, *row = a.in<T>(2) + i * columns;
              if (std::any_of(key, key + keys, [](T k) { return k != k; })) {  // NOLINT
                return AtElement(InvalidArgument("a key is NaN"), i * keys);
              }
              auto& [count, group] = groups[{key, key + keys}];
              if (count++ == 0) group.assign(row, row + columns);
              for (int64_t j = 0; j < columns && count > 1; ++j) {
                group[j] = j < first_minimum   ? static_cast<T>(static_cast<Sum>(group[j]) + row[j])
                           : j < first_maximum ? std::min(group[j], row[j])
                                               : std::max(group[j], row[j]);
              }
            }
            T* out = a.out<T>();
            for (const auto& [key, group] : groups) {
              if (group.first < min_count) continue;
              *out++ = static_cast<T>(group.first);
              out = std::ranges::copy(group.second, std::ranges::copy(key, out).out).out;
            }
            std::fill(out, a.out<T>() + a.count, 0);
            return OkStatus();
          }};
}

}  // namespace

// Lowering widens ids and values, so each of these exists for the widest types alone.
Resolution ResolveTables(const KernelCall& call) {
  const size_t operands = call.node().operands.size();
  const DType dtype = operands == 0 ? DType::kUnknown : call.operand(operands - 1).dtype;
  if (call.op() == Op::kGroupBy && dtype == DType::kFloat64) return GroupBy<double>(call);
  if (dtype != DType::kRing128) return std::nullopt;
  switch (call.op()) {
    case Op::kGroupBy: return GroupBy<int128>(call);
    case Op::kPseudonyms:
      return Kernel{Kernel::Kind::kWhole, "OpenSSL", Cpu::kPortable, Pseudonyms};
    case Op::kMatch: {
      std::vector<size_t> sizes;
      for (int t = 0; t < operands; ++t) sizes.push_back(call.operand(t).count());
      return Kernel{Kernel::Kind::kWhole, "hash table", Cpu::kPortable,
                    [sizes](const KernelArguments& a) { return Match(sizes, a); }};
    }
    default: return std::nullopt;
  }
}

}  // namespace moose
