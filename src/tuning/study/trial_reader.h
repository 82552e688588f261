#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tuning/study/database.h"
#include "tuning/study/trial.h"

namespace inspan {

// Reads one study's trials, whoever wrote them, in a few queries however many they are.
class TrialReader {
 public:
  // `space` is the declared one, or empty.
  TrialReader(Database& database, std::int64_t study, Space space = {});

  // Ids grow with trial numbers.
  Ids ids_after(std::int64_t id);
  // For these three, `ids` are in rising order, and so is what they give.
  // Without their curves.
  std::vector<Trial> load(const Ids& ids);
  // Each point with its trial's id. Only a few are in memory at a time.
  void read_curves(Ids ids, const std::function<void(std::int64_t, CurvePoint)>& take);
  Ids no_longer_waiting(const Ids& ids);
  // The paused trials that have changed since the last call, which is rare for a finished one.
  // Absent if there were too many to tell.
  std::optional<Ids> reopened();

 private:
  std::shared_ptr<const Parameter> parameter_for(const std::string& name,
                                                 const std::string& distribution);
  std::optional<Point> point_of(const Settings& settings) const;

  Database& database_;
  std::int64_t study_;
  std::size_t reopened_seen_ = 0;
  // All trials share these, which also keeps each declared choice as it was typed.
  std::vector<std::shared_ptr<const Parameter>> declared_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Parameter>> known_;
};

}  // namespace inspan
