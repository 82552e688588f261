#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "tuning/study/database.h"
#include "tuning/study/trial.h"

namespace inspan {

struct TrialStart {
  Json proposal;  // or null
  std::string worker;
  std::string host;
  std::string devices;
  TrialCode code;
  WallTime time = WallClock::now();
};

struct TrialEnd {
  TrialState state = TrialState::fail;
  std::vector<double> values;  // one for each objective, or none
  std::string failure;
  Json attributes = Json::object();
  bool code_was_edited = false;
  WallTime time = WallClock::now();
  Json system_attributes;
};

// Writes one study's trials. Call everything inside a transaction.
class TrialStore {
 public:
  TrialStore(Database& database, std::int64_t study) : database_(database), study_(study) {}

  // Adds a waiting trial. `number` must be the count of the study's trials so far.
  std::int64_t add(std::int64_t number);
  // Values by name that a waiting trial has to get.
  void fix(std::int64_t id, const Json& values);
  void start(std::int64_t id, const TrialStart& start);
  // Replaces its parameters, and the command that reproduces it.
  void describe(std::int64_t id, std::span<const Setting> settings, const std::string& reproduce);
  // Forgets what it has reported, and lets it wait to be run again with the same parameters.
  void requeue(std::int64_t id);
  void leave_out(std::int64_t id);
  // Leaves a failed trial out, and adds a waiting one with the same parameters.
  void rerun(const Trial& failed, std::int64_t number);
  // Writes a trial again, under its id, to a database that has lost it or its end.
  void restore(const Trial& trial);

  bool is_waiting(std::int64_t id);
  // Absent once `worker` has been declared dead and the trial taken from it. It must then write
  // nothing more to that trial.
  std::optional<TrialState> state_under(std::int64_t id, const std::string& worker);
  void report(std::int64_t id, std::span<const CurvePoint> curve);
  void forget_curve(std::int64_t id);
  void finish(std::int64_t id, const TrialEnd& end);

 private:
  void set_parameters(std::int64_t id, std::span<const Setting> settings);
  void set_attribute(std::int64_t id, const char* key, const Json& value);

  Database& database_;
  std::int64_t study_;
};

}  // namespace inspan
