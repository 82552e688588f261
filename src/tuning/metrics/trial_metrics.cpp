#include "tuning/metrics/trial_metrics.h"

#include <algorithm>

#include "base/error.h"

namespace inspan {

bool is_other_source(std::string_view id, std::string_view kept) {
  if (kept == unlogged_source) return id != printed_source && id != reported_source;
  return !kept.empty() && id != kept;
}

TrialMetrics::TrialMetrics(const MetricSpec& spec, std::string kept)
    : name_(spec.name), kept_(std::move(kept)), printed_(spec), reported_(spec) {
  for (const Logger& logger : known_loggers) logged_.emplace_front(spec, logger);
  sources_.push_back(&reported_);
  for (auto& logged : logged_) sources_.push_back(&logged);
  sources_.insert(kept_ == unlogged_source ? sources_.begin() + 1 : sources_.end(), &printed_);
  std::ranges::stable_partition(sources_, [&](const MetricSource* s) { return s->id() == kept_; });
}

LoggedMetrics& TrialMetrics::logged(std::string_view logger) {
  const auto found = std::ranges::find(logged_, logger, &LoggedMetrics::id);
  if (found == logged_.end()) throw Error("there is no logger \"{}\"", logger);
  return *found;
}

void TrialMetrics::keep_to(std::string_view id) {
  std::ranges::stable_partition(sources_, [&](const MetricSource* s) { return s->id() == id; });
  source_ = sources_.front();
}

TrialMetrics::News TrialMetrics::take_news() {
  News news;
  for (MetricSource* source : sources_) {
    auto readings = source->take_readings();
    if (readings.empty() || !heeds(*source)) continue;
    news = {.starts_anew = source_ != source, .readings = std::move(readings)};
    source_ = source;
  }
  return news;
}

bool TrialMetrics::heeds(const MetricSource& candidate) const {
  return std::ranges::find(sources_, &candidate) <= std::ranges::find(sources_, source_);
}

bool TrialMetrics::is_on_other_source() const {
  return is_other_source(source().id(), kept_);
}

std::string TrialMetrics::why_nothing_was_read() const {
  std::string logged;
  for (const auto& logger : logged_) {
    if (const auto problem = logger.problem()) logged += "; " + *problem;
  }
  if (!logged.empty() && printed_.seen().values().empty())
    return fmt::format("{} was never logged or printed{}", name_, logged);
  return printed_.problem().value_or("") + logged;
}

std::optional<std::string> TrialMetrics::held_out_twin() const {
  if (!source().looks_like_training()) return std::nullopt;
  for (const MetricSource* source : sources_) {
    if (auto twin = source->seen().held_out_twin(name_)) return twin;
  }
  return std::nullopt;
}

}  // namespace inspan
