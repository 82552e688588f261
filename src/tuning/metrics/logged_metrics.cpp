#include "tuning/metrics/logged_metrics.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "tuning/metrics/metric_name.h"

namespace inspan {

LoggedMetrics::LoggedMetrics(const MetricSpec& spec, Logger logger)
    : MetricSource(spec), metric_(spec.name), normal_(normalise_name(spec.name)), logger_(logger) {}

void LoggedMetrics::add(const LoggedValues& logged) {
  // Scripts keep one writer for each split, and give both the same tags.
  const std::string place = normalise_name(logged.place);
  const bool has_exact =
      std::ranges::count(logged.values, metric_, &MetricValues::value_type::first) > 0;
  std::optional<double> metric;
  for (const auto& [name, value] : logged.values) {
    const std::string normal = normalise_name(name);
    const std::string full = is_split(place) && !names_a_split(normal) ? place + "/" + name : name;
    note_seen(full, value);
    if (has_exact ? name == metric_ : normal == normal_ || normalise_name(full) == normal_) {
      note_name(full);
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
    readings_.push_back({*last_, others_});
}

void LoggedMetrics::note_name(const std::string& full_name) {
  if (!logged_as_.empty() && normalise_name(logged_as_) != normalise_name(full_name)) {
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
