#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuning/metrics/line_scanner.h"
#include "tuning/metrics/metric_regex.h"
#include "tuning/metrics/metric_source.h"
#include "tuning/metrics/step_counter.h"

namespace inspan {

struct MetricSpec {
  std::string name;
  std::optional<MetricRegex> regex;
  // A trial's result is what its function returns, and what it prints is not read.
  bool is_returned = false;
};

// Follows one metric through a trial's output, which may arrive in any pieces.
class PrintedMetrics final : public MetricSource {
 public:
  explicit PrintedMetrics(MetricSpec spec);

  void feed(std::string_view bytes);
  // At the end of the output, for a last line that has no end.
  void finish() { end_line(); }

  std::vector<MetricReading> take_readings() override;
  bool may_repeat_steps() const override { return true; }
  const std::optional<CurvePoint>& last() const { return last_; }
  // The last values of those printed on the metric's lines.
  const MetricValues& others() const { return others_; }

  // Why `last()` cannot be the trial's result, or nothing if it can.
  std::optional<std::string> problem() const override;
  bool is_in_doubt() const override { return ends_in_doubt_ || !clash_.empty(); }
  // The last line that was skipped as ambiguous, and why. Empty if none was.
  const std::string& ambiguity() const { return ambiguity_; }

 private:
  void end_line();
  void read_by_name(std::string_view line, std::span<const Field> fields);
  void read_by_regex(const MetricRegex& regex, std::string_view line);
  bool is_mention(const Field& field, std::string_view line) const;
  void skip(std::string_view line, std::string_view why);
  // Also fails the trial, unless a clear value follows.
  void doubt(std::string_view line, std::string_view why);
  void record(double value, const Position& position);
  void record_others(std::span<const Field> fields, bool spaced);

  MetricSpec spec_;
  std::string name_;  // normalised
  std::string line_;
  bool redrawn_ = false;  // the line replaces one on the screen
  bool after_location_ = false;
  StepCounter steps_;
  std::vector<CurvePoint> curve_;
  std::optional<CurvePoint> last_;
  std::optional<Field> last_field_;
  MetricValues others_;
  std::vector<std::string> names_seen_;
  std::string ambiguity_;
  bool ends_in_doubt_ = false;
  std::string clash_;  // set once the name has meant two different metrics
};

}  // namespace inspan
