#include "tuning/sweep/sweep.h"

#include "base/text.h"
#include "support.h"
#include "tuning/search/expression.h"

namespace inspan {
namespace {

class SweepFile : public testing::Test {
 protected:
  Sweep read(const std::string& text) {
    folder.write("s.yaml", text);
    return read_sweep(folder.path() / "s.yaml", {{"DATA", "/d"}},
                      [&](const std::string& note) { notes += note; });
  }
  std::string range(const std::string& definition) {
    return read("parameters: {x: {" + definition + "}}").parameters.front().parameter.describe();
  }
  std::string fault(const std::string& text) {
    return replace_all(error_from([&] { read(text); }), folder.path().string() + "/", "");
  }
  std::string arguments(const std::string& macro) {
    const Sweep sweep = read("command:\n- a\n- " + macro + R"(
parameters:
  on_: {value: yes}
  off_: {value: false}
  opt: {parameters: {lr: {value: 1e-5}, dims: {value: [1, 2]}}})");
    const CommandTemplate command(sweep.command, sweep.parameters);
    return join(command.fill(settings_at(command.space(), Point(4)), "", "FILE"), " ");
  }

  TemporaryFolder folder;
  std::string notes;
};

TEST_F(SweepFile, ReadsEachDistribution) {
  EXPECT_EQ(range("min: 1, max: 1_000"), "int(1,1000)");
  EXPECT_EQ(range("min: 0, max: 1e-1"), "uniform(0,0.1)");
  EXPECT_EQ(range("min: 0, max: 1.0"), "uniform(0,1)");
  EXPECT_EQ(range("distribution: log_uniform_values, min: '1e-5', max: 1"), "loguniform(1e-05,1)");
  EXPECT_EQ(range("distribution: log_uniform, min: 0, max: 0"), "loguniform(1,1)");
  EXPECT_EQ(range("distribution: q_uniform, min: 0.05, max: 0.35, q: 0.1"), "uniform(0.1,0.3,0.1)");
  EXPECT_EQ(range("distribution: q_log_uniform_values, min: 30, max: 256, q: 8"),
            "logint(32,256,8)");
  EXPECT_EQ(range("values: [1e-3, '7', adam, null]"), R"(choice(0.001,"7","adam",None))");
  EXPECT_EQ(range(R"(value: "\ud83d\ude00")"), "choice(\"\U0001F600\")");
  EXPECT_EQ(notes, "");
  EXPECT_EQ(range("distribution: normal, mu: 5, sigma: 2"), "uniform(1,9)");
  EXPECT_THAT(notes, HasSubstr("within two sigma"));
  range("distribution: log_uniform, min: 1e-5, max: 1e-1");
  EXPECT_THAT(notes, HasSubstr("did you mean log_uniform_values?"));
}

TEST_F(SweepFile, JsonKeepsItsEscapesAndItsLineNumbers) {
  const Sweep sweep = read(R"({"parameters": {"x": {"values": ["\ud83d\ude00", 1e-3, 7, null]}}})");
  EXPECT_EQ(sweep.parameters.front().parameter.describe(), "choice(\"\U0001F600\",0.001,7,None)");
  EXPECT_THAT(fault("{\"parameters\": {\"x\": {\n\"max\": 1\n,\n\t\"mim\": 0\n}}}"),
              HasSubstr("s.yaml:4: unknown key \"mim\""));
  EXPECT_THAT(fault("{\"a\": 1,\n\"a\": 2}"), HasSubstr("s.yaml:2: \"a\" is there twice"));
  EXPECT_THAT(fault(std::string(40, '[') + std::string(40, ']')), HasSubstr("limit of 32"));
}

TEST_F(SweepFile, ExpandsEachMacro) {
  EXPECT_EQ(arguments("${args}"), "a --on_=True --off_=False --opt.lr=1e-05 --opt.dims=[1,2]");
  EXPECT_EQ(arguments("${args_no_boolean_flags}"), "a --on_ --opt.lr=1e-05 --opt.dims=[1,2]");
  EXPECT_THAT(arguments("${args_no_hyphens}"), HasSubstr("a on_=True "));
  EXPECT_THAT(arguments("${args_no_equals}"), HasSubstr("a --on_ True "));
  EXPECT_THAT(arguments("${args_append_hydra}"), HasSubstr("a +on_=True "));
  EXPECT_THAT(arguments("${args_override_hydra}"), HasSubstr("a ++on_=True "));
  EXPECT_EQ(arguments("${args_json}"),
            R"(a {"on_":true,"off_":false,"opt":{"lr":1e-05,"dims":[1,2]}})");
  EXPECT_EQ(arguments("${args_json_file}"), "a FILE");
  EXPECT_EQ(arguments("--data=${envvar:DATA}/x"), "a --data=/d/x");
}

TEST_F(SweepFile, ResolvesAliasesAndMerges) {
  const Sweep sweep = read("parameters:\n a: &r {min: 1, max: 5}\n b: *r\n c: {max: 9, <<: *r}");
  EXPECT_EQ(sweep.parameters[1].parameter.describe(), "int(1,5)");
  EXPECT_EQ(sweep.parameters[2].parameter.describe(), "int(1,9)");
}

TEST_F(SweepFile, AFaultHasItsLineAndASuggestion) {
  const std::string start = "parameters:\n  lr:\n    max: 1\n";
  const std::string sound = start + "    min: 0.5\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {start + "    mim: 0", R"(s.yaml:4: unknown key "mim" in "lr"; did you mean min?)"},
           {start + "    min: 2", R"(s.yaml:4: "lr" has "min" above "max" (2 and 1); swap them)"},
           {start + "    min: 0\n    distribution: log_uniform_values",
            R"(s.yaml:4: "lr" uses a log scale, so "min" must be above 0 (got 0))"},
           {start + "    min: 0,1", R"(s.yaml:4: "min" must be a finite number (got "0,1"))"},
           {start + "    max: 2", R"(s.yaml:4: "max" is there twice)"},
           {start + "    values: [1]", R"(s.yaml:3: "lr" is categorical, which takes no "max")"},
           {start + "\tmin: 0", "indent with spaces"},
           {"```yaml\n" + sound, "remove the lines with ```"},
           {"a:\u00a01\nb: 2", "non-breaking space"},
           {sound + "methd: grid", "s.yaml:5: unknown key \"methd\"; did you mean method?"},
           {sound + "method: bayesian", R"(s.yaml:5: "method" cannot be "bayesian")"},
           {sound + "method: grid", "s.yaml:2: the method is grid, but \"lr\" is continuous"},
           {sound + "metric: {name: a, goal: maximise}", "did you mean maximize?"},
           {sound + "command:\n- ${arg}", "s.yaml:6: unknown macro ${arg}; did you mean ${args}?"},
           {sound + "---\nmethod: grid", "a second document"},
           {"program: a.py\nparamters: {}",
            "s.yaml:2: unknown key \"paramters\"; did you mean parameters?"},
           {"", "s.yaml:1: the file needs keys"}}) {
    EXPECT_THAT(fault(text), HasSubstr(message));
  }
}

TEST_F(SweepFile, IsRefusedPastItsLimits) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(fault(bomb), HasSubstr("past the limit of 100000 values"));
  EXPECT_THAT(fault(std::string(5000, '[')), HasSubstr("deeper than the limit of 32"));
  EXPECT_THAT(fault("a: &a [*a]"), HasSubstr("inside what it names"));
  EXPECT_THAT(fault(std::string(300'000, '#')), HasSubstr("limit of 256 KiB"));
}

TEST(Configuration, KeepsCommasInBracketsAndQuotes) {
  EXPECT_EQ(dump_json(parse_configuration("lr=3e-4, dims=[1,2],name='a,b=c',on=True")),
            R"({"lr":0.0003,"dims":"[1,2]","name":"a,b=c","on":true})");
  for (const char* text : {"", "lr", "lr=", "=1", "a=1,2", "a=[1", "a=1,a=2"}) {
    EXPECT_THAT(error_from([&] { parse_configuration(text); }), HasSubstr("--try")) << text;
  }
}

}  // namespace
}  // namespace inspan
