#include "worker/npy_header.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

namespace moose {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 1 << 20;
constexpr std::string_view kHalves = "[('low','<u8'),('high','<u8')]";

bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<int64_t> ConsumeCount(std::string_view& text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || count < 0) return std::nullopt;
  text.remove_prefix(end - text.data());
  return count;
}

bool IsKnown(const NpyElement& element) {
  const auto size_in = [&](size_t least, size_t most) {
    return std::has_single_bit(element.size) && element.size >= least && element.size <= most;
  };
  switch (element.kind) {
    case 'b': return element.size == 1;
    case 'i':
    case 'u': return size_in(1, 8);
    case 'f': return size_in(2, sizeof(long double));
    case 'c': return size_in(8, 2 * sizeof(long double));
    default: return element.kind == 'S' || element.kind == 'U';
  }
}

std::optional<NpyElement> ConsumeElement(std::string_view& text) {
  if (Consume(text, kHalves)) return NpyElement{'V', 16};
  if (!Consume(text, "'")) return std::nullopt;
  NpyElement element{.big_endian = text.starts_with('>')};
  if (text.find_first_of("<>|=") == 0) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  element.kind = text[0];
  text.remove_prefix(1);
  const std::optional<int64_t> size = ConsumeCount(text);
  if (!size || *size > kMaxElements / 4 || !Consume(text, "'")) return std::nullopt;
  element.size = element.kind == 'U' ? 4 * *size : *size;
  return IsKnown(element) ? std::optional(element) : std::nullopt;
}

std::optional<Dims> ConsumeDims(std::string_view& text) {
  if (!Consume(text, "(")) return std::nullopt;
  Dims dims;
  while (const std::optional<int64_t> extent = ConsumeCount(text)) {
    dims.push_back(*extent);
    Consume(text, "L");  // Python 2 wrote long integers so.
    if (!Consume(text, ",")) break;
  }
  return Consume(text, ")") ? std::optional(dims) : std::nullopt;
}

Status Damaged() { return InvalidArgument("the header of the .npy file is damaged"); }

// The header is a Python dictionary with three keys, whose strings hold no spaces or quotes.
StatusOr<NpyHeader> ParseDictionary(std::string literal) {
  std::erase_if(literal, [](char c) { return c == ' ' || c == '\n'; });
  std::ranges::replace(literal, '"', '\'');
  std::string_view text = literal;
  std::optional<NpyElement> element;
  std::optional<Dims> dims;
  std::optional<bool> fortran_order;
  if (!Consume(text, "{")) return Damaged();
  do {
    if (Consume(text, "'descr':")) {
      element = ConsumeElement(text);
      if (!element) {
        return InvalidArgument(
            "the .npy file holds objects, records or dates; save an array of numbers");
      }
    } else if (Consume(text, "'shape':")) {
      dims = ConsumeDims(text);
    } else if (Consume(text, "'fortran_order':True")) {
      fortran_order = true;
    } else if (Consume(text, "'fortran_order':False")) {
      fortran_order = false;
    }
  } while (Consume(text, ","));
  if (text != "}" || !element || !dims || !fortran_order) return Damaged();
  RETURN_IF_ERROR(CheckDims(*dims));
  return NpyHeader{*element, *dims, *fortran_order};
}

}  // namespace

StatusOr<NpyHeader> ReadNpyHeader(std::string_view file) {
  std::string_view rest = file;
  if (!Consume(rest, kMagic)) {
    return InvalidArgument("not a .npy file{}; write it with numpy.save",
                           file.starts_with("PK") ? " but an archive" : "");
  }
  if (rest.size() < 6) return Damaged();
  const int version = static_cast<uint8_t>(rest[0]);
  if (version < 1 || version > 3) {
    return InvalidArgument("the .npy file has version {}, and only 1 to 3 are known", version);
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, rest.data() + 2, length_bytes);
  rest.remove_prefix(2 + length_bytes);
  if (length > std::min(rest.size(), kMaxHeaderBytes)) return Damaged();
  ASSIGN_OR_RETURN(NpyHeader header, ParseDictionary(std::string(rest.substr(0, length))));
  rest.remove_prefix(length);

  const uint128 announced = uint128{header.element.size} * ElementCount(header.dims);
  if (rest.size() != announced) {
    return WithPrivateDetail(
        InvalidArgument("the .npy file {}",
                        rest.size() < announced ? "is cut short" : "goes on after its array"),
        fmt::format("it has {} bytes of data, not {}", rest.size(), announced));
  }
  header.data_offset = file.size() - rest.size();
  return header;
}

std::string WriteNpyHeader(const NpyElement& element, const Dims& dims) {
  const std::string descr =
      element.kind == 'V' ? std::string(kHalves)
                          : fmt::format("'{}{}{}'", element.size == 1 ? '|' : '<', element.kind,
                                        element.kind == 'U' ? element.size / 4 : element.size);
  std::string text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}",
                                 descr, fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
  constexpr size_t kPreambleBytes = kMagic.size() + 4;
  text.append(63 - (kPreambleBytes + text.size()) % 64, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()),
                                     static_cast<char>(text.size() >> 8)};
  return std::string(kMagic).append(version_and_length, 4) + text;
}

}  // namespace moose
