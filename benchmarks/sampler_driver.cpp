// Lets the benchmarks drive a sampler without processes or a database.
//
//   inspan-bench-sampler SAMPLER SEED TRIALS pipe|sphere NAME=RANGE...
//
// With "pipe" it prints each point on a line and reads its loss from standard input. With "sphere"
// it minimises the sum of squares itself, and prints the seconds that took and the best loss.

#include <iostream>
#include <numeric>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/units.h"
#include "search/command_template.h"
#include "search/sampler.h"

namespace inspan {
namespace {

double ask_caller(const Point& point) {
  std::cout << fmt::format("{}\n", fmt::join(point, " ")) << std::flush;
  double loss = 0;
  if (!(std::cin >> loss)) throw Error("no loss on standard input");
  return loss;
}

double sphere(const Point& point) {
  return std::inner_product(point.begin(), point.end(), point.begin(), 0.0);
}

void drive(const std::vector<std::string>& arguments) {
  const CommandTemplate ranges{std::span(arguments).subspan(4)};
  History history(ranges.space());
  const Sampler sampler = choose_sampler(arguments[0], history.space());
  const bool piped = arguments[3] == "pipe";
  double best = INFINITY;
  const Instant start = Clock::now();
  for (int trial = 0; trial < std::stoi(arguments[2]); ++trial) {
    Random random(std::stoull(arguments[1]), trial);
    const auto point = sampler(history, random);
    if (!point) break;
    const double loss = piped ? ask_caller(*point) : sphere(*point);
    history.add(*point, {.kind = Outcome::Kind::complete, .loss = loss});
    best = std::min(best, loss);
  }
  if (!piped) std::cout << Seconds(Clock::now() - start).count() << ' ' << best << '\n';
}

}  // namespace
}  // namespace inspan

int main(int argc, char** argv) {
  try {
    if (argc < 6) throw inspan::Error("expected SAMPLER SEED TRIALS pipe|sphere NAME=RANGE...");
    inspan::drive({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
