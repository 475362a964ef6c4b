// A trio on which a test calls protocols directly, with masked inputs and outputs that cost
// nothing.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "protocols/guard.h"
#include "tests/support/simulator.h"

namespace moose::test {

// Alice and Bob evaluate and Carole deals. The stagehand masks the inputs and is no party.
enum Role : RoleId { kAlice, kBob, kCarole, kOutsider, kStagehand };

inline int128 Signed(uint128 x, int bits) {
  return static_cast<int128>(x << (128 - bits)) >> (128 - bits);
}

inline uint128 RandomWord(std::mt19937_64& random) {
  const uint128 high = random();
  return high << 64 | random();
}

class Bench {
 public:
  explicit Bench(Guard mode = Guard::kOff);

  // In the clear at one host. A vector unless `dims` say otherwise.
  Wire Input(RoleId host, DType ring, const Words& values, std::optional<Dims> dims = {});
  // Masked modulo 2^modulus, by default the whole ring, under two fresh Draws.
  Shared Given(DType ring, const Words& values, int modulus = 0, std::optional<Dims> dims = {});
  // Fixed point that is known to fit `bits` signed bits.
  Number GivenFixed(DType ring, const Words& values, int bits, int fractional,
                    std::optional<Dims> dims = {});

  // Outputs each party's parts where they are, and returns the number that Read takes.
  int Keep(const Shared& x);
  void Keep(Wire x);

  Schedule Finish() const;

  // Adds up the parts, as signed numbers. Of a masked value, also checks that the copies agree.
  std::vector<int128> Read(const NamedTensors& outputs, int kept) const;

  Builder builder;
  Trio trio;
  OverflowGuard guard;
  NamedTensors arguments;

 private:
  void Output(const std::string& tag, Wire x);

  std::vector<Shared> kept_;
  int wires_kept_ = 0;
};

}  // namespace moose::test
