#pragma once

#include "base/numbers.h"
#include "tuning/metrics/printed_metrics.h"

namespace inspan {

inline PrintedMetrics read_printed(const std::string& metric, const std::string& output,
                                   const std::optional<std::string>& regex = std::nullopt) {
  MetricSpec spec{.name = metric};
  if (regex) spec.regex.emplace(*regex);
  PrintedMetrics reader(spec);
  reader.feed(output);
  reader.finish();
  return reader;
}

// The result, or why there is none.
inline std::string outcome(const PrintedMetrics& reader) {
  return reader.problem().value_or(brief_number(reader.last().value_or(CurvePoint()).value));
}

inline std::string result_of(const std::string& metric, const std::string& output) {
  return outcome(read_printed(metric, output));
}

// "step:value step:value".
inline std::string curve_text(const std::vector<MetricReading>& readings) {
  std::string text;
  for (const auto& reading : readings) {
    const auto& [step, value] = reading.point;
    text += (text.empty() ? "" : " ") + std::to_string(step) + ":" + brief_number(value);
  }
  return text;
}

inline std::string curve_of(const std::string& output, const std::string& metric = "loss") {
  return curve_text(read_printed(metric, output).take_readings());
}

}  // namespace inspan
