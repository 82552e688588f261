#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tuning/metrics/metric_regex.h"
#include "tuning/metrics/seen_metrics.h"
#include "tuning/study/trial.h"

namespace inspan {

struct MetricSpec {
  std::string name;
  std::optional<MetricRegex> regex;
  // A trial's result is what its function returns, and what it prints or logs is not read.
  bool is_returned = false;
  // Whether to note the other names on offer even after the metric has come, which takes time.
  bool lists_all = false;

  bool reads_loggers() const { return !regex && !is_returned; }
  std::size_t most_names() const { return lists_all ? 200 : 40; }
};

// One step of a trial's metric.
struct MetricReading {
  CurvePoint point;
  MetricValues beside;  // the other numbers that came with it
  Position position;    // as the script gave it
};

// Somewhere that a trial's metric comes from. Each kind has its own way to be fed.
class MetricSource {
 public:
  explicit MetricSource(const MetricSpec& spec) : seen_(spec.most_names()) {}
  virtual ~MetricSource() = default;

  // As a study stores it.
  virtual std::string_view id() const = 0;
  // Those since the last call. A later one replaces an earlier one of the same step.
  virtual std::vector<MetricReading> take_readings() = 0;
  // Whether it may give a step again, so that a value is final only when the next step comes.
  virtual bool may_repeat_steps() const = 0;
  // Whether its last reading may not be the metric, and so must not become the trial's result.
  virtual bool is_in_doubt() const = 0;
  // Why it is in doubt, or has had no reading. Absent if it has nothing to say.
  virtual std::optional<std::string> problem() const = 0;
  // Whether the metric seems to be measured on training data, though its name need not say so.
  virtual bool looks_like_training() const = 0;

  const SeenMetrics& seen() const { return seen_; }

 protected:
  void note_seen(std::string_view name, double value) { seen_.note(name, value); }

 private:
  SeenMetrics seen_;
};

inline constexpr std::string_view printed_source = "printed";
inline constexpr std::string_view reported_source = "report";
// For a study that has results from before loggers were read.
inline constexpr std::string_view unlogged_source = "printed or report";

// Such as "wandb.log", from its id.
std::string describe_source(std::string_view id);

}  // namespace inspan
