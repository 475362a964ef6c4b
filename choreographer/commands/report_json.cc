#include <fmt/compile.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "choreographer/commands/report.h"
#include "ir/crypto.h"
#include "worker/elements.h"

namespace moose {
namespace {

std::string Dump(const nlohmann::json& json, int indent = -1) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

// A Float32 is printed as the double that equals it, which is what readers of JSON will hold.
void AppendReal(double real, std::string& text) {
  if (!std::isfinite(real)) {
    text += std::isnan(real) ? R"("nan")" : real > 0 ? R"("inf")" : R"("-inf")";
    return;
  }
  char digits[32];
  text.append(digits, fmt::format_to(digits, FMT_COMPILE("{}"), real));
  if (std::abs(real) < 1e16 && real == std::trunc(real)) text += ".0";
}

// Streamed, because a document of millions of values would take many times their memory.
void PrintElements(const Tensor& value, std::ostream& out) {
  constexpr size_t kChunkBytes = 1 << 16;
  const bool is_real = (kFloats | kFixed).Has(value.dtype());
  const bool is_wide = value.dtype() == DType::kRing128;
  std::string text;
  for (int64_t i = 0, count = value.type().count(); i < count; ++i) {
    if (i > 0) text += ", ";
    if (is_wide) text += '"';
    if (is_real) {
      AppendReal(RealAt(value, i), text);
    } else {
      AppendElement(value, i, text);
    }
    if (is_wide) text += '"';
    if (text.size() >= kChunkBytes) {
      out << text;
      text.clear();
    }
  }
  out << text;
}

void PrintValue(const Tensor& value, std::ostream& out) {
  const bool is_array = kNumbers.Has(value.dtype()) || value.dtype() == DType::kShape;
  const Dims shape = is_array ? value.dims() : Dims();
  out << fmt::format(R"({{"type": "{}", "shape": [{}], "values": [)",
                     ToString(Type::Host(value.dtype())), fmt::join(shape, ", "));
  if (is_array) {
    PrintElements(value, out);
  } else {
    const std::string_view bytes = value.buffer().view();
    out << Dump(value.dtype() == DType::kString ? std::string(bytes) : ToHex(bytes));
  }
  out << "]}";
}

template <typename Map>
void PrintObject(const Map& map, std::ostream& out) {
  const char* separator = "";
  out << '{';
  for (const auto& [name, entry] : map) {
    out << std::exchange(separator, ", ") << Dump(name) << ": ";
    if constexpr (std::is_same_v<Map, NamedTensors>) {
      PrintValue(entry, out);
    } else {
      PrintObject(entry, out);
    }
  }
  out << '}';
}

}  // namespace

void PrintJson(const RunResult& result, std::ostream& out) {
  out << R"({"outputs": )";
  PrintObject(result.outputs, out);
  if (!result.saved.empty()) {
    out << R"(, "saved": )";
    PrintObject(result.saved, out);
  }
  out << "}\n";
}

std::string StatsJson(const RunResult& result) {
  nlohmann::json parties = nlohmann::json::object();
  for (const auto& [role, stats] : result.stats) {
    parties[role] = {{"seconds", stats.seconds},
                     {"compile_seconds", stats.compile_seconds},
                     {"bytes_sent", stats.bytes_sent},
                     {"rounds", stats.rounds},
                     {"peak_memory_bytes", stats.peak_memory_bytes},
                     {"reran_carefully", stats.reran_carefully}};
  }
  return Dump({{"parties", parties}}, 2) + "\n";
}

}  // namespace moose
