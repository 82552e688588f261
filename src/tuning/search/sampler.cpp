#include "tuning/search/sampler.h"

#include "base/error.h"
#include "base/text.h"

namespace inspan {
namespace {

void require_grid(const Space& space) {
  constexpr std::uint64_t largest = 1'000'000'000;
  for (const auto& parameter : space) {
    if (parameter.value_count()) continue;
    throw UsageError(
        "--sampler grid cannot list the values of \"{}\", since {} is continuous\n"
        "use choice(x,y,...), or uniform(a,b,step)",
        parameter.name, parameter.describe());
  }
  if (point_count(space).value_or(UINT64_MAX) > largest) {
    throw UsageError("the grid has more than {} points; use --sampler random", largest);
  }
}

}  // namespace

std::optional<Point> sample_auto(const History& history, const Advice& advice, Random& random) {
  // A Gaussian process sees only so many trials, and needs more than there are parameters. TPE
  // reads far more of a long history, so from then on they take turns.
  constexpr std::size_t most_parameters = 64;
  constexpr std::size_t long_history = 200;
  const bool is_tpes_turn = history.result_count() > long_history && random.uniform() < 0.5;
  if (is_tpes_turn || history.space().size() > most_parameters)
    return sample_tpe(history, advice, random);
  return sample_gp(history, advice, random);
}

std::optional<Point> Sampler::propose(const History& history, Random& random) const {
  if (earlier.empty()) return method(history, advice, random);
  History widened = history;
  for (const auto& [settings, outcome] : earlier) widened.add_foreign(settings, outcome);
  return method(widened, advice, random);
}

Sampler choose_sampler(std::string_view name, const Space& space) {
  if (name == "auto") return {.method = sample_auto, .in_a_hurry = sample_tpe};
  if (name == "gp") return {sample_gp};
  if (name == "tpe") return {sample_tpe};
  if (name == "random") return {sample_random};
  if (name != "grid") {
    throw UsageError("--sampler must be auto, gp, tpe, random or grid (got \"{}\"){}", name,
                     suggestion(name, "auto gp tpe random grid"));
  }
  require_grid(space);
  return {sample_grid};
}

}  // namespace inspan
