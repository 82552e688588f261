#include "tuning/loop/paused_trials.h"

#include "tuning/loop/trial_files.h"

namespace inspan {

bool PausedTrials::is_here(const Trial& trial) {
  const auto [look, is_new] = looks_.try_emplace({trial.id, trial.progress.stints.size()});
  if (is_new)
    look->second = trial.point && holds_checkpoint(study_.trial_folder(trial.number), trial);
  return look->second;
}

Reach PausedTrials::locate(const std::set<std::string>& live_workers) {
  Reach reach;
  std::map<std::int64_t, std::string> handed_over;
  for (const std::size_t place : cache_.paused()) {
    const Trial& trial = cache_.trials()[place];
    const bool has_worker = live_workers.contains(trial.worker);
    if (failed_.contains(trial.id)) {
      reach.lost.insert(trial.id);
    } else if (is_here(trial)) {
      if (!has_worker) handed_over[trial.id] = worker_;
    } else if (trial.worker == worker_) {
      handed_over[trial.id] = "";
    } else {
      // Without a report in its last stint it has failed to resume, so nobody waits for it.
      (has_worker && !trial.progress.stints.empty() && trial.progress.stints.back().reports > 0
           ? reach.elsewhere
           : reach.lost)
          .insert(trial.id);
    }
  }
  for (const auto& [id, worker] : handed_over) {
    store_.hand_over(id, worker);
    cache_.sync(id);
  }
  return reach;
}

void PausedTrials::note_resume(std::int64_t id, bool has_failed) {
  if (!has_failed) return failed_in_a_row_.clear();
  failed_.insert(id);
  failed_in_a_row_.insert(id);
}

bool PausedTrials::confirm(std::size_t place) {
  const Trial& trial = cache_.trials()[place];
  looks_.erase({trial.id, trial.progress.stints.size()});
  if (is_here(trial)) return true;
  store_.hand_over(trial.id, "");
  cache_.sync(trial.id);
  return false;
}

}  // namespace inspan
