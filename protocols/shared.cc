#include "protocols/shared.h"

#include <algorithm>
#include <map>
#include <vector>

namespace moose {
namespace {

// A sum with more terms than this turns them into shares, so that its size stays bounded.
constexpr size_t kMostTerms = 6;

Shared Like(const Shared& x, Dims dims) {
  return {x.trio, x.ring, std::move(dims), x.modulus, x.width};
}

// The frame of a result that combines x and y.
Shared Joining(const Shared& x, const Shared& y) {
  MOOSE_CHECK(x.trio == y.trio && x.ring == y.ring);
  Shared z = Like(x, OrRefuse(BroadcastDims(x.dims, y.dims)));
  z.modulus = std::min(x.modulus, y.modulus);
  z.width = std::min({x.width, y.width, z.modulus});
  return z;
}

// Additive shares of (terms + own) / 2^base.
Pair Unmasked(const Shared& x, int base) {
  std::map<int, Pair> by_shift;
  std::vector<const Term*> plain;
  const auto add = [&](const Term& term) {
    if (term.shift >= x.modulus) return;
    const Pair parts = x.trio->Deal(term.value, x.modulus - term.shift).parts;
    const Pair scaled = term.factor ? *term.factor * parts : parts;
    Pair& sum = by_shift[term.shift];
    sum = term.scale == -uint128{1} ? sum - scaled : sum + scaled * term.scale;
  };
  for (const Term& term : x.terms) {
    if (term.factor || term.shift != 0) {
      add(term);
    } else {
      plain.push_back(&term);
    }
  }
  if (plain.size() == 1) add(*plain[0]);
  if (plain.size() > 1) {  // Terms without a factor share one Deal.
    Wire sum;
    for (const Term* term : plain) sum = sum + term->value * term->scale;
    add({.value = sum});
  }
  Pair shares = x.own >> base;
  for (const auto& [shift, sum] : by_shift) shares = shares + (sum << (shift - base));
  return shares;
}

// Turns the terms into shares. With `keep_plain`, those that are still the dealer's alone stay.
Shared WithoutTerms(Shared x, bool keep_plain) {
  const auto stays = [&](const Term& term) { return keep_plain && !term.factor && !term.shift; };
  Wire plain;
  for (const Term& term : x.terms) {
    if (stays(term)) plain = plain + term.value * term.scale;
  }
  x.terms.erase(std::remove_if(x.terms.begin(), x.terms.end(), stays), x.terms.end());
  x.own = Unmasked(x, 0);
  x.terms.clear();
  if (plain) x.terms.push_back({.value = plain});
  return x;
}

Shared MapParts(const Shared& x, Dims dims, absl::FunctionRef<Wire(Wire)> map) {
  Shared z = Like(x, std::move(dims));
  z.known = x.known.Map(map);
  z.mask = x.mask.Map(map);
  z.own = x.own.Map(map);
  if (x.dealers_copy) z.dealers_copy = map(x.dealers_copy);
  return z;
}

Shared TimesPublic(const Shared& x, const Shared& factor) {
  Shared z = Joining(x, factor);
  z.width = std::min(x.width, z.modulus);
  z.known = x.known * factor.known;
  z.own = x.own * factor.known;
  z.mask = {x.mask.parts * factor.known, x.mask.sum * factor.dealers_copy,
            x.mask.first_part * factor.dealers_copy};
  z.dealers_copy = x.dealers_copy * factor.dealers_copy;
  if (!factor.known) return z;
  for (Term term : x.terms) {
    term.factor = term.factor ? *term.factor * factor.known : factor.known;
    z.terms.push_back(term);
  }
  return z;
}

// Everything of x but `known`, in as few terms as possible.
std::vector<Term> FewestTerms(const Shared& x) {
  if (!x.mask.sum) return {x.terms.begin(), x.terms.end()};
  const auto [masked, rest] = MaskedAndRest(x);
  x.trio->Adopt(masked.mask, x.modulus);
  std::vector<Term> terms(rest.terms.begin(), rest.terms.end());
  terms.push_back({.value = masked.mask.sum});
  return terms;
}

std::optional<Pair> Times(const std::optional<Pair>& x, const std::optional<Pair>& y) {
  return x && y ? *x * *y : x ? x : y;
}

// Masked, or pending with one wrap term. Anything longer is cheaper to open than to multiply out.
Shared Short(const Shared& x) {
  const auto factors = std::ranges::count_if(x.terms, [](const Term& t) { return !!t.factor; });
  return x.width == 0 || x.own || factors > 1 ? Masked(x) : x;
}

}  // namespace

Shared Shared::Zero(Trio& trio, DType ring, Dims dims) {
  const int bits = ring == DType::kPlanes ? 1 : WordBits(ring);
  return {&trio, ring, std::move(dims), bits, bits};
}

Shared Shared::Constant(Trio& trio, DType ring, uint128 value) {
  if (value == 0) return Zero(trio, ring, {});
  return Public(trio, trio.Constant(ring, value),
                trio.builder().Scalar(trio.dealer(), ring, value));
}

Shared Shared::Public(Trio& trio, const Pair& copies, Wire dealers_copy) {
  Shared x = Zero(trio, dealers_copy.dtype(), dealers_copy.dims());
  x.known = copies;
  x.dealers_copy = dealers_copy;
  return x;
}

Shared Shared::Additive(Trio& trio, const Pair& shares, Dims dims) {
  Shared x = Zero(trio, shares[shares[0] ? 0 : 1].dtype(), std::move(dims));
  x.width = 0;
  x.own = shares;
  return x;
}

Shared Shared::OfDealer(Trio& trio, Wire value) {
  Shared x = Zero(trio, value.dtype(), value.dims());
  x.width = 0;
  x.terms.push_back({.value = value});
  return x;
}

Wire Shared::CopyAt(RoleId member) const {
  const int evaluator = trio->EvaluatorIndex(member);
  return trio->builder().Solid(evaluator < 0 ? dealers_copy : known[evaluator], member, ring, dims);
}

LoopId Shared::loop() const {
  LoopId loop = std::max({known.loop(), mask.parts.loop(), mask.sum.loop(), own.loop()});
  for (const Term& term : terms) {
    loop = std::max({loop, term.value.loop(), term.factor.value_or(Pair()).loop()});
  }
  return loop;
}

Identity IdentityOf(const Shared& x) {
  Identity identity = {x.known[0].id(), x.mask.sum.id(), x.own[0].id(), x.own[1].id()};
  for (const Term& term : x.terms) {
    identity.insert(identity.end(),
                    {term.factor ? term.factor->first.id() : -1, term.value.id(), term.shift,
                     static_cast<int64_t>(term.scale), static_cast<int64_t>(term.scale >> 64)});
  }
  return identity;
}

Shared operator+(const Shared& x, const Shared& y) {
  Shared z = Joining(x, y);
  z.known = x.known + y.known;
  z.mask = x.mask + y.mask;
  z.own = x.own + y.own;
  z.terms = x.terms;
  z.terms.insert(z.terms.end(), y.terms.begin(), y.terms.end());
  if (x.is_public() && y.is_public()) z.dealers_copy = x.dealers_copy + y.dealers_copy;
  return z.terms.size() > kMostTerms ? WithoutTerms(std::move(z), true) : z;
}

Shared operator-(const Shared& x, const Shared& y) {
  Shared z = Joining(x, y);
  z.known = x.known - y.known;
  z.mask = {x.mask.parts - y.mask.parts, x.mask.sum - y.mask.sum,
            x.mask.first_part - y.mask.first_part};
  z.own = x.own - y.own;
  z.terms = x.terms;
  for (Term term : y.terms) {
    term.scale = -term.scale;
    z.terms.push_back(term);
  }
  if (x.is_public() && y.is_public()) z.dealers_copy = x.dealers_copy - y.dealers_copy;
  return z.terms.size() > kMostTerms ? WithoutTerms(std::move(z), true) : z;
}

Shared operator-(const Shared& x) { return Shared::Zero(*x.trio, x.ring, {}) - x; }

Shared operator+(const Shared& x, uint128 constant) {
  return x + Shared::Constant(*x.trio, x.ring, constant);
}

Shared operator*(const Shared& x, uint128 constant) {
  if (constant == 0) return Shared::Zero(*x.trio, x.ring, x.dims);
  Shared z = MapParts(x, x.dims, [&](Wire part) { return part * constant; });
  z.terms = x.terms;
  for (Term& term : z.terms) term.scale *= constant;
  return z;
}

Shared operator<<(const Shared& x, int amount) {
  Shared z = MapParts(x, x.dims, [&](Wire part) { return part << amount; });
  z.width = std::min(x.width + amount, x.modulus);
  if (z.is_masked()) z.own = {};
  for (Term term : x.terms) {
    term.shift += amount;
    if (term.shift < z.modulus) z.terms.push_back(term);
  }
  return z;
}

Shared operator*(const Shared& x, const Shared& y) {
  if (y.is_public()) return TimesPublic(x, y);
  if (x.is_public()) return TimesPublic(y, x);
  if (x.own || y.own) return (x.own ? Masked(x) : x) * (y.own ? Masked(y) : y);

  Shared z = Joining(x, y);
  z.width = 0;
  z.known = x.known * y.known;
  const std::vector<Term> x_terms = FewestTerms(x), y_terms = FewestTerms(y);
  for (const auto& [terms, known] : {std::pair{&x_terms, y.known}, std::pair{&y_terms, x.known}}) {
    if (!known) continue;
    for (Term term : *terms) {
      term.factor = Times(term.factor, known);
      z.terms.push_back(term);
    }
  }
  for (const Term& s : x_terms) {
    for (const Term& t : y_terms) {
      if (s.shift + t.shift >= z.modulus) continue;
      z.terms.push_back(
          {Times(s.factor, t.factor), s.value * t.value, s.shift + t.shift, s.scale * t.scale});
    }
  }
  return z;
}

Shared Product(const Shared& x, const Shared& y) {
  return x.is_public() || y.is_public() ? x * y : Short(x) * Short(y);
}

Shared Masked(const Shared& x, int width) {
  if (x.width >= std::min(width, x.modulus)) return x;
  const Opened opened = x.trio->Open(Unmasked(x, x.width), x.modulus - x.width);
  Shared z = Like(x, x.dims);
  z.width = x.modulus;
  z.known = x.known + (opened.known << x.width);
  z.mask = x.mask + opened.mask.Map([&](Wire part) { return part << x.width; });
  return z;
}

std::pair<Shared, Shared> MaskedAndRest(const Shared& x) {
  Shared masked = Like(x, x.dims), rest = Like(x, x.dims);
  masked.width = x.modulus;
  masked.known = x.known;
  masked.mask = x.mask;
  for (const Term& term : x.terms) {
    if (term.factor) {
      rest.terms.push_back(term);
    } else if (term.shift < x.modulus) {
      const auto scaled = [&](Wire part) { return part * term.scale << term.shift; };
      masked.mask = masked.mask + x.trio->Deal(term.value, x.modulus - term.shift).Map(scaled);
    }
  }
  return {masked, rest};
}

Pair Shares(const Shared& x) {
  return x.trio->Solid(Pair{x.known[0]} + x.mask.parts + Unmasked(x, 0), x.ring, x.dims);
}

Split SplitMasked(const Shared& x, int width) {
  MOOSE_CHECK(width <= x.modulus);
  const Shared masked = Masked(x, width);
  return {x.trio->Solid(masked.known, x.ring, x.dims),
          x.trio->builder().Solid(masked.mask.sum, x.trio->dealer(), x.ring, x.dims)};
}

Shared ToInteger(const Shared& bit, DType ring) {
  const Shared masked = Masked(bit);
  const auto widen = [&](Wire part) { return Cast(part, ring); };
  Shared z = Shared::Zero(*bit.trio, ring, bit.dims);
  z.known = masked.known.Map(widen);
  if (masked.dealers_copy) z.dealers_copy = widen(masked.dealers_copy);
  if (masked.mask.sum) {
    z.width = 0;
    z.terms.push_back({.value = widen(masked.mask.sum)});
    if (z.known) z.terms[0].factor = bit.trio->Constant(ring, 1) - z.known * 2;
  }
  return z;
}

Shared Mux(const Shared& bit, const Shared& x, const Shared& y) {
  const Shared difference = x - y;
  if (x.ring == DType::kBit) return y + Product(bit, difference);
  const Shared selector = ToInteger(bit, x.ring);
  return y + selector * (selector.is_public() ? difference : Short(difference));
}

Shared MapLinear(const Shared& x, Dims result_dims, absl::FunctionRef<Wire(Wire)> map) {
  const Shared linear = WithoutTerms(x, true);
  const auto map_whole = [&](Wire part) { return map(BroadcastTo(part, x.dims)); };
  Shared z = MapParts(linear, std::move(result_dims), map_whole);
  for (const Term& term : linear.terms) z.terms.push_back({.value = map_whole(term.value)});
  return z;
}

Shared View(const Shared& x, const Layout& layout) {
  if (layout.dims == x.dims && layout.IsContiguous()) return x;
  // Opening first is cheaper if the view repeats elements.
  const Shared source = ElementCount(layout.dims) > x.count() ? Masked(x) : x;
  return MapLinear(source, layout.dims, [&](Wire part) { return View(part, layout); });
}

Shared Assemble(std::span<const Shared> parts,
                absl::FunctionRef<Wire(std::span<const Wire>)> place) {
  Trio& trio = *parts[0].trio;
  Shared z = Like(parts[0], parts[0].dims);
  std::vector<Shared> linear;
  for (const Shared& part : parts) {
    linear.push_back(WithoutTerms(part, false));
    z.modulus = std::min(z.modulus, part.modulus);
    z.width = std::min(z.width, part.width);
  }
  const auto join = [&](RoleId host, const auto& pick, bool even_zeros = false) {
    if (!even_zeros && std::ranges::none_of(linear, [&](const Shared& x) { return !!pick(x); })) {
      return Wire();
    }
    std::vector<Wire> wires;
    for (const Shared& x : linear)
      wires.push_back(trio.builder().Solid(pick(x), host, z.ring, x.dims));
    return place(wires);
  };
  // This one is emitted in any case, since it checks the shapes.
  const Wire sum = join(trio.dealer(), [](const Shared& x) { return x.mask.sum; }, true);
  z.dims = sum.dims();
  for (const int i : {0, 1}) {
    z.known[i] = join(trio.evaluator(i), [&](const Shared& x) { return x.known[i]; });
    z.own[i] = join(trio.evaluator(i), [&](const Shared& x) { return x.own[i]; });
    z.mask.parts[i] = join(trio.evaluator(i), [&](const Shared& x) { return x.mask.parts[i]; });
  }
  if (z.mask.parts) z.mask.sum = sum;
  z.mask.first_part = join(trio.dealer(), [](const Shared& x) { return x.mask.first_part; });
  if (std::ranges::all_of(parts, &Shared::is_public)) {
    z.dealers_copy = join(trio.dealer(), [](const Shared& x) { return x.dealers_copy; });
  }
  return z;
}

Shared Concat(std::span<const Shared> parts, int axis) {
  return Assemble(parts, [&](std::span<const Wire> wires) {
    return wires[0].builder().Emit(Op::kConcat, wires[0].host(), wires, {axis});
  });
}

Shared Along(const Shared& x, int64_t start, int64_t length) {
  return View(x, Layout::Range(x.dims, static_cast<int>(x.dims.size()) - 1, start, length));
}

Shared Padded(const Shared& x, int64_t before, int64_t after) {
  const auto zeros = [&](int64_t extent) {
    Shared z = Shared::Zero(*x.trio, x.ring, x.dims);
    z.dims.back() = extent;
    return z;
  };
  return Concat({{zeros(before), x, zeros(after)}}, static_cast<int>(x.dims.size()) - 1);
}

Shared CumSum(const Shared& x) {
  return MapLinear(x, x.dims, [](Wire part) { return Emit(Op::kCumSum, {part}, {-1}); });
}

Shared ToRing64(const Shared& x) {
  Shared narrowed = x;
  narrowed.modulus = std::min(x.modulus, 64);
  narrowed.width = std::min(x.width, 64);
  if (narrowed.is_masked()) narrowed.own = {};
  Shared z = MapParts(WithoutTerms(narrowed, false), x.dims,
                      [](Wire part) { return Cast(part, DType::kRing64); });
  z.ring = DType::kRing64;
  return z;
}

}  // namespace moose
