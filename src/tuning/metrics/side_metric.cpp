#include "tuning/metrics/side_metric.h"

namespace inspan {

void SideMetric::read_line(std::string_view line, bool is_end) {
  PrintedMetrics& printed = sources_.printed();
  if (!sources_.heeds(printed)) return;
  printed.feed(line);
  if (is_end) printed.finish();
  take_readings();
}

void SideMetric::log(std::string_view logger, const LoggedValues& values) {
  sources_.logged(logger).add(values);
  take_readings();
}

void SideMetric::report(const Json& metrics) {
  const auto sorted = sources_.reported().sort(metrics);
  if (sorted.metric) sources_.reported().add(*sorted.metric, metrics, Json::object());
  take_readings();
}

void SideMetric::take_readings() {
  for (const MetricReading& reading : sources_.take_news().readings) last_ = reading.point.value;
}

std::string SideMetric::why_no_value() const {
  if (is_in_doubt()) return sources_.source().problem().value_or("");
  return sources_.reported().problem().value_or(sources_.why_nothing_was_read());
}

}  // namespace inspan
