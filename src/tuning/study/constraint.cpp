#include "tuning/study/constraint.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace inspan {

double Constraint::excess(double value) const {
  constexpr double largest = 1e30;
  if (std::isnan(value)) return largest;
  const double past = std::clamp(is_upper_limit ? value - limit : limit - value, -largest, largest);
  return past == 0 && is_strict ? 1 / largest : past;
}

std::string Constraint::describe() const {
  return fmt::format("{}{}{}{}", metric, is_upper_limit ? "<" : ">", is_strict ? "" : "=", limit);
}

Constraint parse_constraint(std::string_view typed) {
  const std::string text = replace_all(replace_all(typed, "≤", "<="), "≥", ">=");
  const std::size_t at = text.find_first_of("<>");
  if (at == std::string::npos) {
    throw UsageError(
        "--require takes a metric, one of <= >= < > and a number (got \"{}\")\n"
        "quote it, so that the shell leaves it alone: --require 'latency<=5'",
        typed);
  }
  Constraint constraint{.metric = std::string(trim(std::string_view(text).substr(0, at))),
                        .is_upper_limit = text[at] == '<',
                        .is_strict = text[at + 1] != '='};
  const auto rest = trim(std::string_view(text).substr(at + (constraint.is_strict ? 1 : 2)));
  const auto limit = parse_real(rest);
  if (constraint.metric.empty() || constraint.metric.ends_with('=') || !limit ||
      !std::isfinite(*limit)) {
    throw UsageError(
        "--require takes one metric and then a plain number with no unit, as in 'latency<=5' (got "
        "\"{}\")\nfor a second limit, repeat the option",
        typed);
  }
  constraint.limit = *limit;
  return constraint;
}

}  // namespace inspan
