
#include "base/numbers.h"
#include "support.h"

namespace inspan {
namespace {

Words names_in(const Words& words) {
  Words names;
  for (const auto& parameter : space_of(words)) names.push_back(parameter.name);
  return names;
}

Words values_of(const std::string& range) {
  const Parameter parameter = space_of({range}).front();
  Words texts;
  for (std::uint64_t i = 0; i < parameter.value_count(); ++i) {
    texts.push_back(parameter.text(parameter.value_at(i)));
  }
  return texts;
}

TEST(CommandTemplate, ParametersAreNamedAfterTheirFlagOrKey) {
  EXPECT_THAT(names_in({"t.py", "--batch-size", "int(1,2)", "--lr=uniform(0,1)", "-w", "int(1,2)",
                        "+optim.lr=loguniform(1,2)", "--set=a.b=choice(x)", "logint(1,9)"}),
              ElementsAre("batch_size", "lr", "w", "optim.lr", "a.b", "arg8"));
}

TEST(CommandTemplate, FillsInValuesAndTheTrialFolder) {
  const CommandTemplate command(
      Words{"t", "--a", "choice(x y, {trial_dir})", "b=int(1,9)", "--out={trial_dir}/m"});
  EXPECT_THAT(command.fill(settings_at(command.space(), {1, 4}), "/d"),
              ElementsAre("t", "--a", "{trial_dir}", "b=4", "--out=/d/m"));
  EXPECT_TRUE(command.uses_trial_folder());
}

TEST(CommandTemplate, ABackslashKeepsAWordLiteral) {
  const CommandTemplate command(Words{"\\int(1,2)", "a=\\choice(x)", "\\a=choice(x)",
                                      "\\{trial_dir}", "\\n", "x=int(y); f(x)"});
  EXPECT_THAT(command.space(), IsEmpty());
  EXPECT_THAT(command.fill({}, "/d"), ElementsAre("int(1,2)", "a=choice(x)", "a=choice(x)",
                                                  "{trial_dir}", "\\n", "x=int(y); f(x)"));
}

TEST(CommandTemplate, OtherCallsAreLeftAlone) {
  EXPECT_THAT(space_of({"print(1)", "init(1,2)", "a=Adam(lr=1)", "--w=unit(2)", "(1,2)"}),
              IsEmpty());
}

TEST(CommandTemplate, TwoParametersOfOneNameAreAnError) {
  EXPECT_THAT(error_from([] { space_of({"--a-b", "int(1,2)", "a_b=int(1,2)"}); }),
              HasSubstr("two parameters are named \"a_b\""));
}

TEST(Range, ABadOneIsRefusedWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"loguniform(0,1)", "above 0"},
      {"uniform(2,1)", "above the upper bound"},
      {"uniform(1)", "lower and an upper"},
      {"uniform(a,1)", "not a finite number"},
      {"uniform(0,inf)", "not a finite"},
      {"int(1.5,3)", "not a whole number"},
      {"int(1,5,0)", "step must be"},
      {"int(1,5,9)", "larger than the range"},
      {"logint(1,9,2)", "no step"},
      {"choice()", "at least one"},
      {"choice(a,,b)", "empty"},
      {"choice(1,1.0)", "twice"},
      {"choice(a,", "not closed"},
      {"randint(1,5)", "use uniform"},
      {"log_uniform(1,2)", "use uniform"},
      {"unifrom(0,1)", "use uniform"},
      {"int(1,1e18)", "beyond"},
      {"uniform(0,1,1e-20)", "too fine"}};
  for (const auto& [range, cause] : cases) {
    const std::string message = error_from([text = range] { space_of({"--lr", text}); });
    EXPECT_THAT(message, HasSubstr("\"lr\" is " + range));
    EXPECT_THAT(message, HasSubstr(cause));
  }
}

TEST(Range, StepsLandOnRoundNumbersAndIncludeBothBounds) {
  EXPECT_THAT(values_of("uniform(-0.3,0.3,0.1)"),
              ElementsAre("-0.3", "-0.2", "-0.1", "0.0", "0.1", "0.2", "0.3"));
  EXPECT_THAT(values_of("int(1, 10, 4)"), ElementsAre("1", "5", "9"));
  EXPECT_THAT(values_of("uniform(16,48,16)"), ElementsAre("16", "32", "48"));
  EXPECT_THAT(values_of("uniform(-2e-5,-1e-5,1e-5)"), ElementsAre("-0.00002", "-0.00001"));
}

TEST(Range, ChoicesStayAsTyped) {
  EXPECT_THAT(values_of("choice(1e-3, 007, [64,64], 'a,b', it's, \"\", 한글)"),
              ElementsAre("1e-3", "007", "[64,64]", "a,b", "it's", "", "한글"));
}

RC_GTEST_PROP(Range, EveryUnitValueGivesAnAllowedValueThatItsTextKeeps, ()) {
  const auto range = *rc::gen::elementOf(Words{
      "uniform(-1,1)", "uniform(1e6,1000001)", "loguniform(1e-12,1e3)", "loguniform(0.99999,1)",
      "uniform(0.05,1,0.15)", "int(-5,1e12)", "logint(1,4096)", "choice(a,b,c)", "uniform(2,2)"});
  const Parameter parameter = space_of({range}).front();
  const double value =
      parameter.from_unit(*rc::gen::resize(100, rc::gen::inRange(0, 1001)) / 1000.0);
  RC_ASSERT(parameter.admit(value) == value);
  RC_ASSERT(parameter.from_unit(parameter.to_unit(value)) == value);
  RC_ASSERT(!parameter.choices.empty() || parse_real(parameter.text(value)) == value);
}

}  // namespace
}  // namespace inspan
