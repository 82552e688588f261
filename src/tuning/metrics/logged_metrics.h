#pragma once

#include <array>
#include <utility>

#include "tuning/metrics/metric_source.h"
#include "tuning/metrics/step_counter.h"

namespace inspan {

// A library that python/inspan/_adapters/loggers.py listens to.
struct Logger {
  std::string_view id;
  std::string_view description;
};

// The least trusted first: Lightning and W&B pass values on to those before them, and fewer.
inline constexpr std::array known_loggers{
    Logger{"tensorboard", "TensorBoard's writer"}, Logger{"mlflow", "MLflow's log_metric"},
    Logger{"wandb", "wandb.log"}, Logger{"lightning", "Lightning's self.log"},
    Logger{"ray", "Ray's tune.report"}};

// One call of a logger.
struct LoggedValues {
  MetricValues values;
  Position position;
  std::string place;  // the name of a TensorBoard writer's folder, if the script has several
};

// The metric as a trial hands it to one logger.
class LoggedMetrics final : public MetricSource {
 public:
  LoggedMetrics(const MetricSpec& spec, Logger logger);

  void add(const LoggedValues& logged);

  std::string_view id() const override { return logger_.id; }
  std::vector<MetricReading> take_readings() override { return std::exchange(readings_, {}); }
  bool may_repeat_steps() const override { return true; }
  bool is_in_doubt() const override { return !clash_.empty(); }
  std::optional<std::string> problem() const override;
  bool looks_like_training() const override;

 private:
  void note_name(const std::string& full_name, const std::string& place);

  std::string metric_;
  std::string normal_;
  Logger logger_;
  StepCounter steps_;
  std::string logged_as_;
  std::string logged_in_;
  std::string clash_;
  std::optional<CurvePoint> last_;
  Position last_position_;
  MetricValues others_;
  std::vector<MetricReading> readings_;
};

}  // namespace inspan
