// Lets the benchmarks drive a sampler without processes or a database.
//
//   inspan-bench-sampler SAMPLER SEED NAME=RANGE...
//
// It reads commands from standard input. An answer is one line, and ends with the seconds it took.
//   ask             the next trial's point
//   tell N LOSS     ends trial N, without an answer; "nan" means that it failed
//   train N LOSS... reports the newest trial's N losses until ASHA prunes it, and answers with how
//                   many that took
//   sphere COUNT    runs trials on the sum of squares itself, and answers with the best loss

#include <algorithm>
#include <iostream>
#include <numeric>

#include <fmt/ranges.h>

#include "base/error.h"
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
    for (std::string command; std::cin >> command;) {
      const Instant start = Clock::now();
      const Point answer = command == "ask" ? ask() : obey(command);
      if (answer.empty()) continue;
      const Seconds took = Clock::now() - start;
      std::cout << fmt::format("{} {}\n", fmt::join(answer, " "), took.count()) << std::flush;
    }
  }

 private:
  Point ask() {
    Random random(seed_, history_.outcomes().size());
    const auto point = sampler_.propose(history_, random);
    if (!point) throw Error("the space is exhausted");
    history_.add(*point, {});
    return *point;
  }

  Point obey(const std::string& command) {
    std::size_t number = 0;
    std::cin >> number;
    if (command == "sphere") return {minimise_sphere(number)};
    if (command == "train") return {train(number)};
    if (command != "tell") throw Error("cannot read \"{}\"", command);
    tell(number, read_loss());
    return {};
  }

  static double read_loss() {
    std::string word;
    std::cin >> word;
    return std::stod(word);
  }

  double train(std::size_t length) {
    std::vector<double> losses(length);
    std::ranges::generate(losses, read_loss);
    std::vector<const Outcome*> others;
    for (const auto& outcome : history_.outcomes()) others.push_back(&outcome);
    Outcome outcome{.kind = std::isnan(losses.back()) ? Outcome::Kind::failed
                                                      : Outcome::Kind::complete};
    for (const double loss : losses) {
      outcome.losses = {std::isnan(loss) ? INFINITY : loss};
      outcome.trace.add(loss);
      const Scheduler asha{.kind = Scheduler::Kind::asha};
      if (asha.decide(outcome.trace, others) == Decision::proceed) continue;
      outcome.kind = Outcome::Kind::pruned;
      break;
    }
    history_.update(others.size() - 1, outcome);
    return static_cast<double>(outcome.trace.reports());
  }

  void tell(std::size_t trial, double loss) {
    using enum Outcome::Kind;
    history_.update(trial, {.kind = std::isnan(loss) ? failed : complete, .losses = {loss}});
  }

  double minimise_sphere(std::size_t trials) {
    double best = INFINITY;
    while (trials-- > 0) {
      const Point point = ask();
      const double loss = std::inner_product(point.begin(), point.end(), point.begin(), 0.0);
      tell(history_.outcomes().size() - 1, loss);
      best = std::min(best, loss);
    }
    return best;
  }

  History history_;
  Sampler sampler_;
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
