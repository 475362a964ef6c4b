#include <gmock/gmock.h>

#include <sstream>

#include "choreographer/local_runtime.h"
#include "choreographer/rehearsal.h"
#include "compiler/passes.h"
#include "ir/text.h"
#include "tests/language/random_program.h"

namespace moose::test {
namespace {

using enum RandomProgram::Magnitudes;

// Expects the right answer or, of a program that leaves its types' ranges, an overflow.
bool Succeeds(const RandomProgram& random, const StatusOr<RunResult>& result) {
  const std::string error = Message(result.status());
  const bool overflow = testing::Value(error, testing::ContainsRegex("overflow|beyond|the range"));
  const std::string mistake = result.ok()                      ? random.FindMistake(result->outputs)
                              : overflow && !random.in_range() ? ""
                                                               : error;
  EXPECT_EQ(mistake, "") << random.ToString();
  return result.ok();
}

// The share of the programs that gave an answer.
double Sweep(uint64_t count, RandomProgram::Magnitudes magnitudes, Guard guard) {
  double answers = 0;
  for (const uint64_t seed : NextSeeds(count)) {
    const RandomProgram random(seed * 3 + static_cast<int>(guard), magnitudes);
    ShowOnCrash(random.ToString());
    if (guard == Guard::kOff && !random.in_range()) continue;
    answers += Succeeds(random, random.program().Run(guard));
  }
  return answers / static_cast<double>(count);
}

TEST(RandomPrograms, AreRightUnderTheFastGuard) {
  EXPECT_GT(Sweep(250, kModest, Guard::kFast), 0.8);
}

TEST(RandomPrograms, AreRightWithoutTheGuard) { EXPECT_GT(Sweep(100, kModest, Guard::kOff), 0.5); }

TEST(RandomPrograms, WithHostileMagnitudesAreRightOrFailUnderTheFastGuard) {
  EXPECT_THAT(Sweep(250, kHostile, Guard::kFast), testing::DoubleNear(0.65, 0.3));
}

TEST(RandomPrograms, WithHostileMagnitudesAreRightOrFailUnderTheCarefulGuard) {
  EXPECT_THAT(Sweep(150, kHostile, Guard::kCareful), testing::DoubleNear(0.65, 0.3));
}

StatusOr<RunResult> CompileAndRun(const ProgramText& source, const Shapes& shapes) {
  std::ostringstream unused;
  ASSIGN_OR_RETURN(Graph graph, ParseText(source.text(), "source.moose"));
  // A compiled program cannot be run again more carefully, so it is careful from the start.
  ASSIGN_OR_RETURN(graph,
                   RunPasses(std::move(graph), DefaultPasses(), shapes, {Guard::kCareful}, unused));
  Submission submission;
  ASSIGN_OR_RETURN(submission.program, Program::Create({"compiled.moose", PrintText(graph)}));
  for (const Parameter& parameter : submission.program->parameters) {
    submission.arguments[parameter.name] = source.arguments().at(parameter.name);
  }
  return LocalRuntime().Run(submission);
}

TEST(RandomPrograms, AreRightWhenCompiledWithAllSomeOrNoneOfTheirShapes) {
  for (const uint64_t seed : NextSeeds(90)) {
    const RandomProgram random(seed, seed % 4 == 0 ? kHostile : kModest);
    ShowOnCrash(random.ToString());
    Dice dice(seed);
    Shapes shapes = random.program().shapes();
    std::erase_if(shapes, [&](const auto&) { return dice.Below(2) < seed % 3; });
    SCOPED_TRACE(fmt::format("with the shapes of {}", fmt::join(std::views::keys(shapes), ", ")));
    Succeeds(random, CompileAndRun(random.program(), shapes));
  }
}

TEST(RandomPrograms, CanBeRehearsed) {
  for (const uint64_t seed : NextSeeds(100)) {
    const RandomProgram random(seed, kModest);
    ShowOnCrash(random.ToString());
    const ProgramText& p = random.program();
    const Rehearsal rehearsal = Rehearse({p.Parse().value(), p.arguments()}, {}).value();
    EXPECT_TRUE(rehearsal.failure.ok() || !random.in_range()) << rehearsal.failure << p.text();
  }
}

}  // namespace
}  // namespace moose::test
