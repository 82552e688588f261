#include <functional>

#include "base/text.h"
#include "support.h"
#include "tuning/search/pareto.h"
#include "tuning/search/sampler.h"
#include "tuning/search/student.h"

namespace inspan {
namespace {

using Evaluate = std::function<Outcome(const Point&)>;

const Space& unit_cube() {
  static const Space cube =
      space_of({"uniform(0,1)", "uniform(0,1)", "uniform(0,1)", "uniform(0,1)"});
  return cube;
}

Outcome distance_to(double centre, const Point& point) {
  double sum = 0;
  for (const double x : point) sum += std::pow(x - centre, 2);
  return {.kind = Outcome::Kind::complete, .losses = {sum}};
}

Outcome near_a_corner(const Point& point) {
  return distance_to(0.9, point);
}

History searched(const Advice& advice, const Evaluate& evaluate, std::size_t trials,
                 std::uint64_t seed, const Point& guess = {}, bool is_named = true) {
  History history(unit_cube());
  for (std::size_t trial = 0; trial < trials; ++trial) {
    Random random(seed, trial);
    const bool is_guess = trial == 0 && !guess.empty();
    const Point point = is_guess ? guess : sample_gp(history, advice, random).value_or(Point());
    Outcome outcome = evaluate(point);
    outcome.is_guess = is_guess && is_named;
    history.add(point, outcome);
  }
  return history;
}

// Over a few seeds, of the losses of all trials past the first `skipped`.
double mean_loss(const std::function<History(std::uint64_t)>& search, std::size_t skipped) {
  double sum = 0;
  double count = 0;
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const History history = search(seed);
    for (const Outcome& trial : history.outcomes().subspan(skipped)) sum += trial.loss();
    count += static_cast<double>(history.outcomes().size() - skipped);
  }
  return sum / count;
}

double best_loss(const History& history) {
  return history.outcomes()[history.best_first().front()].loss();
}

Advice after_study_around(double centre) {
  std::vector<Observation> results;
  Random random(0, 0);
  for (int trial = 0; trial < 40; ++trial) {
    const Point point = sample_random(History(unit_cube()), {}, random).value_or(Point());
    results.push_back({settings_at(unit_cube(), point), distance_to(centre, point)});
  }
  return {.earlier_studies = {std::make_shared<EarlierStudy>(results)}};
}

TEST(Guess, DrawsTheNextTrialsToItAndFadesIfItIsWrong) {
  const auto after_guess = [](bool is_named) {
    return mean_loss(
        [=](auto seed) { return searched({}, near_a_corner, 6, seed, Point(4, 0.85), is_named); },
        2);
  };
  EXPECT_LT(after_guess(true), after_guess(false));
  EXPECT_LT(best_loss(searched({}, near_a_corner, 25, 0, Point(4, 0.05))), 0.03);
}

TEST(EarlierStudy, HelpsAndIsOverruledIfItMisleads) {
  const auto early_loss = [](const Advice& advice) {
    return mean_loss([&](auto seed) { return searched(advice, near_a_corner, 6, seed); }, 0);
  };
  EXPECT_LT(early_loss(after_study_around(0.8)), 0.7 * early_loss({}));
  EXPECT_LT(best_loss(searched(after_study_around(0.1), near_a_corner, 25, 0)), 0.03);
}

TEST(TimeBudget, LeansToCheapTrials) {
  const auto seconds = [](double time_left) {
    // The last parameter changes only the cost.
    const auto evaluate = [](const Point& point) {
      Outcome outcome = distance_to(0.7, {point[0], point[1], point[2]});
      outcome.cost.seconds = std::pow(100, point[3]);
      return outcome;
    };
    const History history = searched({.time_left = time_left}, evaluate, 25, 0);
    double sum = 0;
    for (const Outcome& trial : history.outcomes().subspan(5)) sum += trial.cost.seconds;
    return sum;
  };
  EXPECT_LT(seconds(1), seconds(0) / 3);
}

TEST(SeveralObjectives, TheSamplerFillsTheFront) {
  const auto evaluate = [](const Point& point) {
    Outcome outcome = distance_to(0.2, point);
    outcome.losses.push_back(distance_to(0.8, point).loss());
    return outcome;
  };
  const History history = searched({}, evaluate, 40, 0);
  // On the front, the two distances add up to that between the centres, which is 1.2.
  std::set<long> parts;
  for (const Outcome& trial : history.outcomes()) {
    const double way = std::sqrt(trial.losses[0]);
    if (way + std::sqrt(trial.losses[1]) < 1.26) parts.insert(std::lround(way / 0.2));
  }
  EXPECT_GE(parts.size(), 5);
}

TEST(ParetoSet, KeepsEqualsAndDropsWhatIsWorseInOneAndEqualInTheRest) {
  const std::vector<std::vector<double>> all{{2, 2}, {1, 3}, {2, 3}, {2, 2}, {3, 1}, {3, 2}};
  EXPECT_THAT(pareto_set(std::vector<Losses>(all.begin(), all.end())), ElementsAre(1, 0, 3, 4));
}

TEST(Student, AgreesWithTheTables) {
  EXPECT_NEAR(student_bound(0.95, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_bound(0.95, 30), 2.042, 1e-3);
}

TEST(ShellWords, ReadBackAnyWords) {
  const std::vector<std::string> words{"a",   "", "it's", "x y", "$'\\n", "line\nbreak'\x1b\\",
                                       "\xff"};
  EXPECT_EQ(shell_words(shell_line(words)), words);
}

}  // namespace
}  // namespace inspan
