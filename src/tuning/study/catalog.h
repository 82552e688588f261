#pragma once

#include <map>
#include <string>
#include <vector>

#include "tuning/search/history.h"
#include "tuning/study/code_version.h"
#include "tuning/study/study.h"
#include "tuning/study/trial.h"

// What a database holds, whether Inspan or Optuna put it there.
namespace inspan {

struct StoredStudy {
  std::int64_t id = 0;
  std::string name;
  Json record;                        // the attribute "inspan:study"; empty if Optuna made it
  std::vector<Objective> objectives;  // at least one

  // Trials are ranked by it.
  const Objective& objective() const { return objectives.front(); }
  // By its own name, the one under which `--new` made it, or one that a changed space has given it.
  bool answers_to(const std::string& wanted) const;
  // The name of the study whose trials this one repeats, if it does.
  std::optional<std::string> repeats() const;
  // As `--require` had them.
  std::vector<std::string> constraints() const;
  // Where its trials' folders are. Empty if it has none.
  Path folder(const Location& location) const;
};

// Newest first.
std::vector<StoredStudy> all_studies(Database& database);

struct StudyOverview {
  std::map<TrialState, std::size_t> counts;
  std::optional<double> best;
  std::optional<WallTime> last_start;
};

// Without reading each trial.
StudyOverview overview_of(Database& database, const StoredStudy& study);

// A whole study in memory.
struct StudyResults {
  Location location;
  StoredStudy study;
  std::vector<Trial> trials;
  std::vector<Trace> traces;                // one for each trial, if curves were asked for
  std::map<std::string, CodeVersion> code;  // by id

  // The complete trials that meet their constraints, best first by the first objective.
  std::vector<const Trial*> ranking() const;
  // Those of them that no other beats in every objective, in the same order.
  std::vector<const Trial*> pareto_set() const;
  // Null if none is complete.
  const Trial* best() const;
  // Those of all trials, in the order in which they first appear.
  std::vector<std::string> parameter_names() const;
  // Null if it is not known.
  const CodeVersion* code_of(const Trial& trial) const;
  // It reads the code as it is now.
  Reproduction reproduction(const Trial& trial) const;
};

// A trial as samplers see it. Its `trace` may still be added to.
Outcome outcome_of(const Trial& trial, std::span<const Objective> objectives, Trace trace);
// Adds a point of the trial's curve, and before it those that were lost.
void add_to_trace(Trace& trace, const TrialProgress& progress, CurvePoint point,
                  Direction direction);
// One of its objectives or other metrics.
std::optional<double> metric_of(const Trial& trial, std::span<const Objective> objectives,
                                std::string_view name);

enum class CurveDetail : std::uint8_t {
  none,
  outline,  // a few hundred points of each, from its first to its last
  whole,
};

StudyResults read_results(Database& database, StoredStudy study, CurveDetail detail);
std::map<std::string, CodeVersion> read_code_versions(Database& database, std::int64_t study);

}  // namespace inspan
