// Lets the benchmarks drive a sampler without processes or a database.
//
//   inspan-bench-sampler SAMPLER SEED NAME=RANGE...
//
// It reads one command a line from standard input. An answer is one line, and ends with the seconds
// that it took. A loss of "nan" is a failure.
//   ask                       the next trial's point
//   guess X...                starts a trial that the user has named
//   tell N SECONDS LOSS...    ends trial N
//   curve N LOSS...           gives trial N a curve, and pauses it unless that is a whole one
//   earlier LOSS X...         adds a result to the one earlier study
//   plan PRUNER RESUMES REPORTS BUDGET
//   next                      0 and a new trial's point, 1 and a trial to resume, or 2 to wait or
//   end report N LOSS IS_LAST     1 if trial N goes on, and else 0 sphere COUNT              runs
//   trials on the sum of squares itself, and gives the best loss

#include <algorithm>
#include <iostream>
#include <numeric>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "tuning/search/command_template.h"
#include "tuning/search/sampler.h"
#include "tuning/search/scheduler.h"

namespace inspan {
namespace {

class Driver {
 public:
  explicit Driver(const std::vector<std::string>& arguments)
      : history_(CommandTemplate(std::span(arguments).subspan(2)).space()),
        sampler_(choose_sampler(arguments[0], history_.space())),
        seed_(std::stoull(arguments[1])) {}

  void serve() {
    for (std::string line; std::getline(std::cin, line);) {
      const Instant start = Clock::now();
      const Point answer = obey(split(line, ' '));
      if (answer.empty()) continue;
      const Seconds took = Clock::now() - start;
      std::cout << fmt::format("{} {}\n", fmt::join(answer, " "), took.count()) << std::flush;
    }
  }

 private:
  Point obey(const std::vector<std::string_view>& words) {
    const std::string_view command = words.front();
    Point numbers;
    for (const auto word : std::span(words).subspan(1))
      numbers.push_back(parse_real(word).value_or(0));
    const auto count = [&](std::size_t at) { return static_cast<std::size_t>(numbers.at(at)); };
    if (command == "ask") return ask();
    if (command == "next") return next();
    if (command == "sphere") return {minimise_sphere(count(0))};
    if (command == "report") return {report(count(0), numbers.at(1), count(2) > 0) ? 1.0 : 0.0};
    if (command == "guess") {
      history_.add(numbers, {.is_guess = true});
    } else if (command == "tell") {
      tell(count(0), {numbers.begin() + 2, numbers.end()}, numbers.at(1));
    } else if (command == "curve") {
      Outcome outcome{.losses = {numbers.back()}, .cost = {.reports = numbers.size() - 1}};
      outcome.kind = outcome.cost.reports < scheduler_.reports ? Outcome::Kind::paused
                                                               : Outcome::Kind::complete;
      for (const double loss : std::span(numbers).subspan(1)) outcome.trace.add(loss);
      history_.update(count(0), std::move(outcome));
    } else if (command == "earlier") {
      earlier_.push_back({settings_at(history_.space(), {numbers.begin() + 1, numbers.end()}),
                          {.kind = Outcome::Kind::complete, .losses = {numbers.front()}}});
    } else if (command == "plan") {
      scheduler_ = {.kind = parse_scheduler(words.at(1)),
                    .can_resume = count(1) > 0,
                    .reports = count(2),
                    .budget = parse_budget(words.at(4))};
    } else {
      throw Error("cannot read \"{}\"", command);
    }
    return {};
  }

  std::vector<const Outcome*> trials() const {
    std::vector<const Outcome*> all;
    for (const Outcome& outcome : history_.outcomes()) all.push_back(&outcome);
    return all;
  }

  Point ask() {
    if (!earlier_.empty())
      sampler_.advice.earlier_studies = {
          std::make_shared<EarlierStudy>(std::exchange(earlier_, {}))};
    if (scheduler_.budget.seconds > 0)
      sampler_.advice.time_left =
          std::max(1 - part_spent(spending_of(trials(), 0), scheduler_.budget), 0.0);
    Random random(seed_, history_.outcomes().size());
    const auto point = sampler_.propose(history_, random);
    if (!point) throw Error("the space is exhausted");
    history_.add(*point, {});
    return *point;
  }

  Point next() {
    const auto [kind, trial] = scheduler_.next(trials(), true);
    if (kind == NextStep::Kind::start) {
      Point answer = ask();
      answer.insert(answer.begin(), 0);
      return answer;
    }
    if (kind != NextStep::Kind::resume) return {2};
    Outcome outcome = history_.outcomes()[trial];
    outcome.kind = Outcome::Kind::running;
    ++outcome.cost.starts;
    history_.update(trial, std::move(outcome));
    return {1, static_cast<double>(trial)};
  }

  bool report(std::size_t trial, double loss, bool is_last) {
    using enum Outcome::Kind;
    Outcome outcome = history_.outcomes()[trial];
    outcome.losses = {loss};
    outcome.trace.add(loss);
    ++outcome.cost.reports;
    if (is_last) outcome.kind = std::isnan(loss) ? failed : complete;
    history_.update(trial, outcome);
    if (is_last) return false;
    const Decision decision = scheduler_.decide(trial, trials());
    if (decision == Decision::proceed) return true;
    outcome.kind = decision == Decision::pause ? paused : pruned;
    history_.update(trial, std::move(outcome));
    return false;
  }

  void tell(std::size_t trial, std::vector<double> losses, double seconds) {
    Outcome outcome = history_.outcomes()[trial];
    outcome.kind = std::isnan(losses.front()) ? Outcome::Kind::failed : Outcome::Kind::complete;
    outcome.losses = std::move(losses);
    outcome.cost.seconds = seconds;
    history_.update(trial, std::move(outcome));
  }

  double minimise_sphere(std::size_t trials) {
    double best = INFINITY;
    while (trials-- > 0) {
      const Point point = ask();
      const double loss = std::inner_product(point.begin(), point.end(), point.begin(), 0.0);
      tell(history_.outcomes().size() - 1, {loss}, 0);
      best = std::min(best, loss);
    }
    return best;
  }

  History history_;
  Sampler sampler_;
  Scheduler scheduler_;
  std::vector<Observation> earlier_;
  std::uint64_t seed_;
};

}  // namespace
}  // namespace inspan

int main(int argc, char** argv) {
  try {
    if (argc < 4) throw inspan::Error("expected SAMPLER SEED NAME=RANGE...");
    inspan::Driver({argv + 1, argv + argc}).serve();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
