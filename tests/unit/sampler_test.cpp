#include "tuning/search/sampler.h"

#include <numeric>
#include <set>

#include "support.h"
#include "tuning/search/distribution.h"
#include "tuning/search/importance.h"
#include "tuning/search/open_space.h"
#include "tuning/search/parzen.h"

namespace inspan {
namespace {

using Objective = std::function<Outcome(const Point&)>;

Outcome complete(double loss) {
  return {.kind = Outcome::Kind::complete, .losses = {loss}};
}

Outcome bowl(const Point& point) {
  double loss = 0;
  for (const double x : point) loss += (x - 1) * (x - 1);
  return complete(loss);
}

std::vector<Point> search(const Sampler& sampler, const Words& ranges, const Objective& objective,
                          int trials, std::uint64_t seed = 0) {
  History history(space_of(ranges));
  std::vector<Point> points;
  for (int trial = 0; trial < trials; ++trial) {
    Random random(seed, trial);
    const auto point = sampler.propose(history, random);
    if (!point) break;
    history.add(*point, objective(*point));
    points.push_back(*point);
  }
  return points;
}

class EverySampler : public testing::TestWithParam<const char*> {
 protected:
  static Sampler sampler() { return choose_sampler(GetParam(), {}); }
};

TEST_P(EverySampler, TriesEachConfigurationOnceAndThenStops) {
  const auto points =
      search(sampler(), {"logint(1,12)", "choice(a,b,c)", "uniform(0,1,0.25)"}, bowl, 999);
  EXPECT_EQ(points.size(), 180);
  EXPECT_EQ(std::set(points.begin(), points.end()).size(), 180);
}

TEST_P(EverySampler, DoesNotRepeatATrialThatStillRuns) {
  const auto points = search(sampler(), {"int(1,30)"}, [](const Point&) { return Outcome(); }, 99);
  EXPECT_EQ(std::set(points.begin(), points.end()).size(), points.size());
}

TEST_P(EverySampler, GivesTheSameTrialsForOneSeed) {
  const Words ranges{"int(1,1000)", "choice(a,b)"};
  EXPECT_EQ(search(sampler(), ranges, bowl, 30, 5), search(sampler(), ranges, bowl, 30, 5));
}

INSTANTIATE_TEST_SUITE_P(, EverySampler, testing::Values("auto", "gp", "tpe", "random", "grid"),
                         [](const auto& test) { return std::string(test.param); });

TEST(RandomSampler, IsUniformOnALogScale) {
  const auto points = search({sample_random}, {"loguniform(1e-4,1)"}, bowl, 2000);
  EXPECT_NEAR(std::ranges::count_if(points, [](const Point& p) { return p[0] < 1e-2; }), 1000, 80);
}

TEST(GridSampler, RefusesAContinuousParameterByName) {
  EXPECT_THAT(error_from([] { choose_sampler("grid", space_of({"lr=uniform(0,1)"})); }),
              HasSubstr("\"lr\""));
}

class EveryModel : public EverySampler {};

INSTANTIATE_TEST_SUITE_P(, EveryModel, testing::Values("gp", "tpe"),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(EveryModel, CopesWithTiesAndInfinities) {
  for (const double loss : {1.0, -HUGE_VAL}) {
    const auto objective = [&](const Point& p) { return complete(p[0] < 0.5 ? loss : HUGE_VAL); };
    EXPECT_EQ(search(sampler(), {"uniform(0,1)", "choice(a)", "int(3,3)"}, objective, 30).size(),
              30);
  }
}

TEST_P(EveryModel, LearnsFromPrunedTrials) {
  const auto pruned = [](const Point& p) {
    Outcome outcome{.kind = Outcome::Kind::pruned, .losses = {bowl(p).loss()}};
    outcome.trace.add(outcome.loss());
    return outcome;
  };
  const auto points = search(sampler(), {"uniform(-9,9)", "uniform(-9,9)"}, pruned, 70);
  // One random point in 26 is as near.
  EXPECT_GT(std::ranges::count_if(points, [](const Point& p) { return bowl(p).loss() < 4; }), 12);
}

TEST_P(EveryModel, FindsFarBetterPointsThanRandomSearch) {
  const Words ranges{"uniform(-5,5)", "loguniform(0.01,100)", "int(-20,20)", "choice(a,b,c,d)"};
  const auto mean_best = [&](const Sampler& tested) {
    double sum = 0;
    for (int seed = 0; seed < 5; ++seed) {
      double best = INFINITY;
      for (const auto& point : search(tested, ranges, bowl, 100, seed))
        best = std::min(best, bowl(point).loss());
      sum += best;
    }
    return sum / 5;
  };
  EXPECT_LT(mean_best(sampler()), mean_best({sample_random}) / 4);
}

TEST_P(EveryModel, SteersAwayFromWhatFails) {
  const auto fails = [](const Point& point) { return point[0] > 3; };
  const auto failures = [&](Outcome::Kind kind) {
    const auto objective = [&](const Point& p) {
      return fails(p) ? Outcome{.kind = kind} : bowl(p);
    };
    return std::ranges::count_if(
        search(sampler(), {"uniform(-5,10)", "uniform(-5,5)"}, objective, 60), fails);
  };
  EXPECT_LT(failures(Outcome::Kind::failed), failures(Outcome::Kind::ignored) / 2);
}

TEST_P(EveryModel, RunningTrialsPushTheNextOnesAway) {
  const auto spread = [](Outcome::Kind kind) {
    int trial = 0;
    const auto objective = [&](const Point& p) {
      return trial++ < 12 ? bowl(p) : Outcome{.kind = kind};
    };
    double sum = 0;
    for (int seed = 0; seed < 5; ++seed) {
      trial = 0;
      const auto points =
          search(sampler(), {"uniform(-5,5)", "uniform(-5,5)"}, objective, 20, seed);
      for (std::size_t i = 13; i < points.size(); ++i) {
        sum += std::hypot(points[i][0] - points[i - 1][0], points[i][1] - points[i - 1][1]);
      }
    }
    return sum;
  };
  EXPECT_GT(spread(Outcome::Kind::running), 1.2 * spread(Outcome::Kind::ignored));
}

TEST(History, ALongOnesShortlistKeepsTheBestTheRunningAndTheNewest) {
  History history(space_of({"int(0,9999)"}));
  const auto add_up_to = [&](std::size_t count) {
    for (auto trial = history.outcomes().size(); trial < count; ++trial) {
      const auto x = static_cast<double>(trial);
      history.add({x}, trial == 7 ? Outcome() : complete(std::abs(x - 3001)));
    }
  };
  add_up_to(1000);
  EXPECT_EQ(history.shortlist().size(), 1000);

  add_up_to(10'000);
  const auto shortlist = history.shortlist();
  EXPECT_LE(shortlist.size(), 1001);
  EXPECT_TRUE(std::ranges::is_sorted(shortlist));
  for (const std::size_t trial : {7, 2960, 3001, 3040, 9600, 9999})
    EXPECT_EQ(std::ranges::count(shortlist, trial), 1) << trial;
  EXPECT_GT(std::ranges::count_if(shortlist, [](auto trial) { return trial / 1000 == 5; }), 40);
  EXPECT_EQ(history.best_first(3), std::vector<std::size_t>({3001, 3000, 3002}));
  EXPECT_EQ(history.tried_count(), 10'000);
}

TEST(OpenSpace, ProposesTheSameWhateverItWasAskedBefore) {
  const Space all = space_of({"uniform(-5,5)", "int(0,9)", "uniform(0,3)"});
  const Json planned{{all[0].name, 0.5}, {all[1].name, 3}, {all[2].name, 1.0}};
  const auto ask = [&](OpenSpace& space) {
    space.observe(98, {.proposal = planned}, {});
    Random random(0, 0);
    const auto shared = space.configure(99, {}, {sample_tpe}, random).value_or(Configuration());
    return std::pair(shared.proposal, space.propose(99, all[2], {sample_tpe}, random));
  };

  OpenSpace asked_often;
  std::vector<std::pair<Settings, Outcome>> trials;
  for (const Point& point :
       search({sample_random}, {"uniform(-5,5)", "int(0,9)", "uniform(0,3)"}, bowl, 40)) {
    Settings settings = settings_at(all, point);
    // From here on, the last parameter turns out to be conditional.
    const bool has_branched = trials.size() >= 20;
    if (has_branched && trials.size() % 2 == 0) settings.pop_back();
    trials.emplace_back(settings, bowl(point));
    asked_often.observe(trials.size(), {settings}, bowl(point));

    OpenSpace fresh;
    for (std::size_t i = 0; const auto& [earlier, outcome] : trials)
      fresh.observe(i++, {earlier}, outcome);
    const auto proposals = ask(asked_often);
    ASSERT_EQ(proposals, ask(fresh)) << trials.size();
    EXPECT_EQ(proposals.first.size(), has_branched ? 2 : 3);
    EXPECT_TRUE(proposals.second.contains(all[2].name));
  }
}

TEST(Sampler, LearnsFromEarlierObservationsAndMayStillTryThem) {
  const Space wide = space_of({"x=uniform(-9,9)"});
  Sampler sampler{sample_gp};
  for (int x = -9; x <= 9; ++x)
    sampler.earlier.push_back({settings_at(wide, {1.0 * x}), bowl({1.0 * x})});
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    Random random(seed, 0);
    EXPECT_NEAR(
        sampler.propose(History(space_of({"x=uniform(-6,6)"})), random).value_or(Point{9})[0], 1,
        1);
  }
  EXPECT_EQ(search(sampler, {"x=int(0,3)"}, bowl, 9).size(), 4);
}

TEST(SearchSpace, BothKindsKeepFixedValuesAndRunAnInterruptedTrialAsItWas) {
  const Space declared = space_of({"x=int(0,9)"});
  Random random(0, 0);
  for (const Space& space : {declared, Space()}) {
    const auto tested = make_search_space(space);
    const auto configure = [&](const StoredParameters& stored) {
      return tested->configure(0, stored, {sample_random}, random).value_or(Configuration());
    };
    const Json seven{{"x", 7}};
    const Configuration fixed = configure({.fixed = seven});
    EXPECT_EQ(space.empty() ? fixed.fixed : to_external(fixed.given), seven);
    const Configuration rerun = configure({.settings = settings_at(declared, {7}), .point = {{7}}});
    EXPECT_EQ(to_external(space.empty() ? rerun.asked_before : rerun.given), seven);
  }
}

TEST(Importance, GoesToTheParameterThatMatters) {
  History history(space_of({"uniform(0,1)", "uniform(0,1)", "choice(a,b)"}));
  Random random(0, 0);
  for (int trial = 0; trial < 40; ++trial) {
    const Point point = sample_random(history, {}, random).value_or(Point());
    history.add(point, complete((10 * point[1]) + (2 * point[2])));
  }
  const auto shares = importances(history).shares;
  ASSERT_EQ(shares.size(), 3);
  EXPECT_GT(shares[1], 0.7);
  EXPECT_GT(shares[2], 2 * shares[0]);
}

// Ties the vectorised density, with its short cuts, to the plain code that draws from it.
TEST(ParzenEstimator, ItsDensityIsThatOfItsSamples) {
  History history(space_of({"logint(1,6)", "choice(a,b,c)"}));
  for (const Point& point : std::vector<Point>{{1, 0}, {2, 2}, {2, 0}, {6, 1}})
    history.add(point, {});
  const std::vector<std::size_t> trials{0, 1, 2, 3};
  const ParzenEstimator estimator(history, trials, {0.2, 1, 1, 0.5});

  std::vector<Point> points;
  std::vector<double> chances;
  for (std::uint64_t i = 0; i < 18; ++i) points.push_back(point_at(history.space(), i));
  for (std::size_t i = 0; const float density : estimator.log_density(points)) {
    const auto [from, to] = history.space()[0].unit_cell(points[i++][0]);
    chances.push_back(std::exp(density) * (to - from));
  }
  const double total = std::reduce(chances.begin(), chances.end());

  std::multiset<Point> drawn;
  Random random(0, 0);
  for (int i = 0; i < 40'000; ++i) drawn.insert(estimator.sample(random));
  for (std::size_t i = 0; i < points.size(); ++i) {
    EXPECT_NEAR(static_cast<double>(drawn.count(points[i])) / 40'000, chances[i] / total, 0.006);
  }
}

}  // namespace
}  // namespace inspan
