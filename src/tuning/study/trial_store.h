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
  bool is_pause = false;  // with the state `pruned`
};

// A study's count of the times that a paused trial has changed, and the ids of the last few.
struct ReopenedTrials {
  std::size_t count = 0;
  Ids latest;

  static ReopenedTrials read(Database& database, std::int64_t study);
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
  // Lets it wait to be run again with the same parameters. Unless it can go on from a checkpoint,
  // what it has reported is forgotten.
  void requeue(std::int64_t id, bool is_resumable = false);
  // For a paused trial. With no `worker` it is pruned for good.
  void hand_over(std::int64_t id, const std::string& worker);
  // For a paused trial, before it starts.
  void reopen(std::int64_t id);
  void note_progress(std::int64_t id, const TrialProgress& progress);
  void mark_as_repeat(std::int64_t id, std::int64_t number, std::size_t time);
  void set_excesses(std::int64_t id, const Json& excesses);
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
  void note_reopened(std::int64_t id);
  void set_parameters(std::int64_t id, std::span<const Setting> settings);
  void set_attribute(std::int64_t id, const char* key, const Json& value);

  Database& database_;
  std::int64_t study_;
};

}  // namespace inspan
