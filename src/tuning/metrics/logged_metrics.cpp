#include "tuning/metrics/logged_metrics.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

// TensorBoard's habit is "Loss/val".
std::string with_split_first(std::string_view name) {
  std::string normal = normalise_name(name);
  const auto last = normal.rfind('_');
  if (last == std::string::npos || !is_split(normal.substr(last + 1))) return normal;
  return normal.substr(last + 1) + "_" + normal.substr(0, last);
}

}  // namespace

LoggedMetrics::LoggedMetrics(const MetricSpec& spec, Logger logger)
    : MetricSource(spec),
      metric_(spec.name),
      normal_(with_split_first(spec.name)),
      logger_(logger) {}

void LoggedMetrics::add(const LoggedValues& logged) {
  // Scripts keep one writer for each split, and give both the same tags.
  const std::string folder = normalise_name(logged.place);
  const std::string place(split(folder, '_').back());
  const bool has_exact =
      std::ranges::count(logged.values, metric_, &MetricValues::value_type::first) > 0;
  std::optional<double> metric;
  for (const auto& [name, value] : logged.values) {
    const std::string normal = with_split_first(name);
    const std::string full =
        is_split(place) && !names_a_split(normal) ? fmt::format("{}/{}", place, name) : name;
    note_seen(full, value);
    if (has_exact ? name == metric_ : normal == normal_ || normalise_name(full) == normal_) {
      note_name(full, logged.place);
      metric = value;
    } else if (!is_position(normal)) {
      keep_beside(others_, full, value);
    }
  }
  if (metric) {
    last_ = {.step = steps_.place(logged.position), .value = *metric};
    last_position_ = logged.position;
  }
  // A logger that takes one value a call gets the others of a step after the metric, too.
  if (last_ && (metric || logged.position == last_position_))
    readings_.push_back({*last_, others_, last_position_});
}

void LoggedMetrics::note_name(const std::string& full_name, const std::string& place) {
  if (!place.empty() && !logged_in_.empty() && place != logged_in_) {
    clash_ = fmt::format(
        "{} is ambiguous: the writers of {} and of {} both log it; give each its own tag", metric_,
        printable(logged_in_), printable(place));
  }
  if (!place.empty()) logged_in_ = place;
  if (!logged_as_.empty() && with_split_first(logged_as_) != with_split_first(full_name)) {
    clash_ = fmt::format("{} is ambiguous: it is logged both as {} and as {}; name one of them",
                         metric_, printable(logged_as_), printable(full_name));
  }
  logged_as_ = full_name;
}

std::optional<std::string> LoggedMetrics::problem() const {
  if (!clash_.empty()) return clash_;
  if (last_ || seen().values().empty()) return std::nullopt;
  return fmt::format("{} got only {}", logger_.description, seen().names());
}

bool LoggedMetrics::looks_like_training() const {
  return !names_a_split(normal_) && !names_held_out_data(normalise_name(logged_as_));
}

}  // namespace inspan
