#include "tuning/search/range_edge.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/numbers.h"

namespace inspan {
namespace {

double to_three_digits(double value) {
  return parse_real(fmt::format("{:.3g}", value)).value_or(value);
}

Parameter centred_on(const Parameter& parameter, double edge) {
  Parameter next = parameter;
  if (parameter.log) {
    const double factor = std::sqrt(parameter.high / parameter.low);
    next.low = edge / factor;
    next.high = edge * factor;
  } else {
    const double half = (parameter.high - parameter.low) / 2;
    const double reach =
        parameter.step > 0 ? std::ceil(half / parameter.step) * parameter.step : half;
    next.low = edge - reach;
    next.high = edge + reach;
    // What was positive stays so.
    if (parameter.low > 0 && next.low <= 0)
      next.low = parameter.step > 0
                     ? edge - ((std::ceil(edge / parameter.step) - 1) * parameter.step)
                     : edge / 10;
    if (parameter.low >= 0 && edge < 1 && parameter.step == 0) next.high = std::min(next.high, 1.0);
  }
  for (double* end : {&next.low, &next.high}) {
    if (parameter.kind == Parameter::Kind::integer) {
      *end = parameter.log ? std::max(std::round(*end), 1.0) : *end;
    } else if (parameter.step == 0 &&
               std::abs(to_three_digits(*end) - *end) < std::abs(*end - edge) / 10) {
      *end = to_three_digits(*end);
    }
  }
  return next;
}

}  // namespace

std::optional<RangeEdge> find_edge(const Parameter& parameter, std::span<const double> best_first) {
  constexpr std::size_t leaders = 3;
  if (!parameter.choices.empty() || parameter.value_count().value_or(UINT64_MAX) < 3 ||
      parameter.low >= parameter.high || best_first.size() <= leaders) {
    return std::nullopt;
  }
  const bool is_upper = parameter.to_unit(best_first.front()) > 0.5;
  const auto distance = [&](double value) {
    const auto [from, to] = parameter.step > 0
                                ? parameter.unit_cell(value)
                                : std::pair(parameter.to_unit(value), parameter.to_unit(value));
    return is_upper ? 1 - to : from;
  };
  // A random search comes only so close, but then it has nothing further out.
  const bool is_outermost = std::ranges::none_of(
      best_first, [&](double value) { return distance(value) < distance(best_first.front()); });
  if (distance(best_first.front()) > (is_outermost ? 0.1 : 0.03)) return std::nullopt;
  const auto mean_distance = [&](std::span<const double> values) {
    double sum = 0;
    for (const double value : values) sum += distance(value);
    return sum / static_cast<double>(values.size());
  };
  const double of_leaders = mean_distance(best_first.first(leaders));
  if (of_leaders > 0.25 || of_leaders >= mean_distance(best_first.subspan(leaders)))
    return std::nullopt;

  const double edge = is_upper ? parameter.high : parameter.low;
  RangeEdge found{.is_upper = is_upper,
                  .may_be_a_limit = edge == 0 || (edge == 1 && is_upper),
                  .next = centred_on(parameter, edge)};
  const bool is_wider =
      is_upper ? found.next.high > parameter.high : found.next.low < parameter.low;
  return is_wider ? std::optional(found) : std::nullopt;
}

}  // namespace inspan
