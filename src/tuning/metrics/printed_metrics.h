#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuning/metrics/metric_source.h"
#include "tuning/metrics/progress_bar.h"
#include "tuning/metrics/redraws.h"
#include "tuning/metrics/table_reader.h"

namespace inspan {

// Follows one metric through a trial's output, which may arrive in any pieces.
class PrintedMetrics final : public MetricSource {
 public:
  explicit PrintedMetrics(MetricSpec spec);

  void feed(std::string_view bytes);
  // At the end of the output, for a last line that has no end.
  void finish();

  std::string_view id() const override { return printed_source; }
  std::vector<MetricReading> take_readings() override { return std::exchange(readings_, {}); }
  bool may_repeat_steps() const override { return true; }
  const std::optional<CurvePoint>& last() const { return last_; }
  // The last values of those printed on the metric's lines.
  const MetricValues& others() const { return others_; }

  // Why `last()` cannot be the trial's result, or nothing if it can.
  std::optional<std::string> problem() const override;
  bool is_in_doubt() const override { return ends_in_doubt_ || !clash_.empty(); }
  bool looks_like_training() const override;
  // The last line that was skipped as ambiguous, and why. Empty if none was.
  const std::string& ambiguity() const { return ambiguity_; }

 private:
  // A value that counts unless a better one for the same point follows: an old one on the bar of a
  // new epoch, or a running average at the end of its pass.
  struct Held {
    double value = 0;
    Position position;
    std::optional<Batches> batches;  // for an average
  };

  void read(const PrintedLine& line);
  // These two return whether the line has the metric.
  bool read_by_name(const PrintedLine& line, std::span<const Field> fields);
  bool read_by_regex(const MetricRegex& regex, const PrintedLine& line);
  std::vector<const Field*> mentions_in(std::string_view line, std::span<const Field> fields);
  bool is_mention(const Field& field, std::string_view line) const;
  bool hold_average(std::string_view line, const Field& field, const Position& position);
  bool is_same_metric(std::string_view line, const Field& field);
  void skip(std::string_view line, std::string_view why);
  // Also fails the trial, unless a clear value follows.
  void doubt(std::string_view line, std::string_view why);
  void record(double value, const Position& position, const PrintedLine& line);
  void release_held();
  void add_point(double value, const Position& position);
  void record_others(std::span<const Field> fields, bool spaced);

  MetricSpec spec_;
  std::string name_;  // normalised
  PrintedLines lines_;
  TableReader tables_;
  Redraws redraws_;
  StepCounter steps_;
  std::vector<MetricReading> readings_;
  std::optional<CurvePoint> last_;
  Position last_position_;
  std::optional<Field> last_field_;
  bool is_of_batches_ = false;
  bool has_meter_ = false;  // batches are shown by one, so a plain value is a whole pass's
  std::optional<Held> held_;
  MetricValues others_;
  std::string ambiguity_;
  bool ends_in_doubt_ = false;
  std::string clash_;  // set once the name has meant two different metrics
};

}  // namespace inspan
