#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "study/sqlite.h"
#include "study/trial.h"

namespace inspan {

struct TrialStart {
  Point point;
  std::string worker;
  std::string devices;
  std::string reproduce;
};

struct TrialEnd {
  std::optional<double> value;  // absent for a failure
  std::string failure;
  Metrics metrics;
};

// The rows of one study's trials. Call everything inside a transaction.
class TrialStore {
 public:
  TrialStore(Database& database, std::int64_t study, Space space);

  // Ids grow with trial numbers.
  std::vector<std::int64_t> ids_after(std::int64_t id);
  Trial load(std::int64_t id);
  // For a trial queued by Optuna's `enqueue_trial`: `fallback`, with the values that it fixes.
  // Absent if one of them is outside the space.
  std::optional<Point> with_fixed_values(std::int64_t id, Point fallback);

  // Adds a waiting trial. `number` must be the count of the study's trials so far.
  std::int64_t add(std::int64_t number);
  void start(std::int64_t id, const TrialStart& start);
  // Forgets what it has reported, and lets it wait to be run again with the same parameters.
  void requeue(std::int64_t id);
  void leave_out(std::int64_t id);

  // False once a worker has been declared dead and its trial given to another. It must then write
  // nothing more to that trial.
  bool is_run_by(std::int64_t id, const std::string& worker);
  void report(std::int64_t id, std::span<const CurvePoint> curve);
  void finish(std::int64_t id, const TrialEnd& end);

 private:
  std::optional<Point> load_point(std::int64_t id);
  bool matches(std::size_t parameter, const std::string& distribution) const;
  Json attribute(std::int64_t id, const char* key);
  void set_attribute(std::int64_t id, const char* key, const Json& value);

  Database& database_;
  std::int64_t study_;
  Space space_;
  std::vector<std::string> distributions_;
};

}  // namespace inspan
