#include "tuning/metrics/reported_metrics.h"

#include <cmath>

#include "base/error.h"
#include "base/terminal_text.h"
#include "tuning/study/metric_name.h"

namespace inspan {

ReportedMetrics::Sorted ReportedMetrics::sort(const Json& metrics) {
  if (!metrics.is_object()) throw Error("metrics must be a dict");
  Sorted sorted;
  for (const auto& [name, value] : metrics.items()) {
    const bool is_ours =
        metrics.contains(name_) ? name == name_ : normalise_name(name) == normalise_name(name_);
    if (is_ours && !value.is_null()) {
      sorted.metric = number_from_json(value);
      if (!sorted.metric)
        throw Error("{} must be a number (got {})", name, shorten(dump_json(value), 60));
    } else if (name != "step") {
      sorted.others[name] = value;
    }
    if (name != "step") note_seen(name, number_from_json(value).value_or(NAN));
  }
  return sorted;
}

void ReportedMetrics::add(double metric, const Json& whole, const Json& others) {
  const auto number = [&](const char* key) { return number_from_json(whole.value(key, Json())); };
  const Position position{.step = number("step"), .epoch = number("epoch")};
  MetricReading& reading =
      readings_.emplace_back(CurvePoint{steps_.place(position), metric}, MetricValues(), position);
  for (const auto& [name, other] : others.items()) {
    if (const auto beside = number_from_json(other)) reading.beside.emplace_back(name, *beside);
  }
  has_had_a_reading_ = true;
}

void ReportedMetrics::add(CurvePoint point) {
  if (point.step < 0) throw Error("the step of a report must not be negative (got {})", point.step);
  if (steps_given_.insert(point.step).second)
    readings_.push_back({.point = point, .position = {.step = static_cast<double>(point.step)}});
  has_had_a_reading_ = true;
}

std::optional<std::string> ReportedMetrics::problem() const {
  if (has_had_a_reading_ || seen().values().empty()) return std::nullopt;
  return fmt::format("{} was never reported; names seen: {}", name_, seen().names());
}

}  // namespace inspan
