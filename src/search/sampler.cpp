#include "search/sampler.h"

#include "base/error.h"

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

Sampler choose_sampler(std::string_view name, const Space& space) {
  if (name == "auto" || name == "tpe") return sample_tpe;
  if (name == "random") return sample_random;
  if (name != "grid") {
    throw UsageError("--sampler must be auto, tpe, random or grid (got \"{}\")", name);
  }
  require_grid(space);
  return sample_grid;
}

}  // namespace inspan
