#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "tuning/loop/search_plan.h"
#include "tuning/search/search_space.h"
#include "tuning/study/catalog.h"
#include "tuning/study/study.h"
#include "tuning/study/trial_reader.h"

namespace inspan {

inline StoredParameters parameters_of(const Trial& trial) {
  return {trial.settings, trial.point, trial.fixed, trial.proposal};
}

enum class Curves : std::uint8_t { of_pruned, of_all };

// A study's trials in memory, kept up to date at a cost that grows only with the running ones.
class TrialCache {
 public:
  // Curves are kept only as traces.
  TrialCache(Database& database, std::int64_t study, const StudyDefinition& definition,
             Curves curves)
      : reader_(database, study, definition.space),
        definition_(definition),
        curves_(curves),
        space_(make_search_space(definition.space)) {}

  // Reads the trials that are new, and again those that may have changed. Needs a transaction, and
  // changes nothing if it throws.
  void sync();
  // The same for one trial that we have just added or changed.
  void sync(std::int64_t id);
  // Makes the next `sync` read everything again, for when finished trials have changed or a
  // transaction was rolled back.
  void invalidate() { is_valid_ = false; }

  std::vector<CurvePoint> read_curve(std::int64_t id);

  // In the order of their numbers.
  const std::vector<Trial>& trials() const { return trials_; }
  const std::vector<Outcome>& outcomes() const { return outcomes_; }
  const Trial* find(std::int64_t id) const;
  // Their places in `trials()`.
  const std::set<std::size_t>& running() const { return running_; }
  const std::set<std::size_t>& waiting() const { return waiting_; }
  const std::set<std::size_t>& paused() const { return paused_; }
  TrialCounts counts() const;
  const Trial* best() const { return best_ ? &trials_[*best_] : nullptr; }
  // It knows each trial by its place in `trials()`.
  const SearchSpace& space() const { return *space_; }
  std::size_t place_of(std::int64_t id) const;

 private:
  using Digest = std::pair<Trial, Outcome>;

  // Absent if that cannot be told.
  std::optional<Ids> changed_ids();
  std::vector<Digest> read(const Ids& ids);
  void clear();
  void absorb(std::vector<Digest> fresh);
  void absorb(Trial fresh, Outcome outcome);
  // False unless it counted until now.
  bool leave_out(std::int64_t number);

  TrialReader reader_;
  const StudyDefinition& definition_;
  Curves curves_;
  bool is_valid_ = true;
  std::vector<Trial> trials_;
  std::vector<Outcome> outcomes_;
  std::set<std::size_t> running_;
  std::set<std::size_t> waiting_;
  std::set<std::size_t> paused_;
  std::unique_ptr<SearchSpace> space_;
  TrialCounts closed_;
  std::optional<std::size_t> best_;
};

}  // namespace inspan
