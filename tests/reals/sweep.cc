#include "tests/reals/sweep.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

namespace moose::test {

static_assert(std::numeric_limits<long double>::digits >= 64);

int Format::range() const {
  const int bits = integral + fractional;
  return std::max(bits, ring == 64 && bits <= 32 ? 32 : 64);
}

double Format::unit() const { return std::ldexp(1.0, -fractional); }

double Format::largest() const {
  return Snap(std::nextafter(std::ldexp(1.0, range() - 1 - fractional), 0.0));
}

long double Format::saturation() const { return std::ldexp(1.0L, range() - 1 - fractional) - 1; }

double Format::Snap(long double x) const {
  return std::trunc(static_cast<double>(x) / unit()) * unit() + 0.0;
}

std::ostream& operator<<(std::ostream& out, const Format& format) { return out << format.type(); }

std::vector<double> Operands(const Format& format) {
  const double end = std::ldexp(1.0, format.range() - 1 - format.fractional), unit = format.unit();
  std::vector<double> all = {0, -end};
  const auto add = [&](long double x) {
    const double snapped = format.Snap(x);
    if (std::abs(snapped) < end) all.insert(all.end(), {snapped, 0 - snapped});
  };
  const auto add_around = [&](long double x) {
    for (const int step : {-1, 0, 1}) add(x + step * unit);
  };
  add(format.largest());
  add_around(format.saturation());
  add_around(std::log(format.saturation()));
  add_around(std::log2(format.saturation()));
  for (int bit = 0; bit < format.range(); ++bit) add_around(std::ldexp(unit, bit));

  std::mt19937_64 random(format.range() * 128 + format.fractional);
  std::uniform_real_distribution<double> fraction;
  for (int stretch = 1; stretch <= 15; stretch += 2) {  // Rows end at multiples of 2^n / stretch.
    for (int i = 0; i < 100; ++i) {
      add_around(std::ldexp(1.0L * (random() % 257) / stretch, static_cast<int>(random() % 8) - 5));
    }
  }
  for (int i = 0; i < 2000; ++i) {
    add((format.fractional + 4) * (i + fraction(random)) / 2000);
    add(std::ldexp(unit * (1 + fraction(random)), i % format.range()));
  }
  return all;
}

long double Reference(const std::string& op, long double x) {
  constexpr long double kInfinity = std::numeric_limits<long double>::infinity();
  if (op == "Exp") return std::exp(x);
  if (op == "Pow2") return std::exp2(x);
  if (op == "Log") return x > 0 ? std::log(x) : -kInfinity;
  if (op == "Log2") return x > 0 ? std::log2(x) : -kInfinity;
  if (op == "Sqrt") return x > 0 ? std::sqrt(x) : 0;
  if (op == "Rsqrt") return x > 0 ? 1 / std::sqrt(x) : kInfinity;
  if (op == "Reciprocal") return x != 0 ? 1 / x : kInfinity;
  if (op == "Sigmoid") return 1 / (1 + std::exp(-x));
  if (op == "Tanh") return std::tanh(x);
  if (op == "Erf") return std::erf(x);
  EXPECT_EQ(op, "Gelu");
  return x * std::erfc(-x / std::sqrt(2.0L)) / 2;
}

long double Saturated(long double y, const Format& format) {
  return std::clamp(y, -format.saturation(), format.saturation());
}

std::vector<long double> Results(const RunResult& run) {
  const Tensor& y = run.outputs.at("y");
  std::vector<long double> results;
  const auto read = [&](auto elements) {
    for (const auto raw : elements) {
      results.push_back(std::ldexp(static_cast<long double>(raw), -y.type().bits));
    }
  };
  y.dtype() == DType::kFixed64 ? read(y.elements<int64_t>()) : read(y.elements<int128>());
  return results;
}

void ExpectWithinContract(const StatusOr<RunResult>& run, const std::vector<long double>& expected,
                          int fractional) {
  ASSERT_TRUE(run.ok()) << run.status();
  const std::vector<long double> results = Results(*run);
  ASSERT_EQ(results.size(), expected.size());
  long double worst = 0;
  size_t where = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const long double share =
        std::ldexp(std::abs(results[i] - expected[i]), fractional) / (2 + std::abs(expected[i]));
    ASSERT_FALSE(std::isnan(share)) << "element " << i;
    if (share > worst) {
      worst = share;
      where = i;
    }
  }
  EXPECT_LE(worst, 1) << "element " << where << " is " << results[where] << ", not "
                      << expected[where];
}

ProgramText Applying(const std::string& op, const Format& format,
                     const std::vector<std::vector<double>>& operands,
                     const std::string& placement) {
  ProgramText program;
  std::vector<ProgramText::Value> inputs;
  for (const std::vector<double>& values : operands) {
    inputs.push_back(program.Input(Reals(values), inputs.empty() ? "alice" : "bob", format.type()));
  }
  program.Output(program.Add(op, inputs, "", placement));
  return program;
}

}  // namespace moose::test
