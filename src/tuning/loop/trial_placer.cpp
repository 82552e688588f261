#include "tuning/loop/trial_placer.h"

#include <algorithm>

namespace inspan {

TrialPlacer::TrialPlacer(SearchOptions& options, Slots& slots, Notify note)
    : options_(options),
      slots_(slots),
      note_(std::move(note)),
      packing_(static_cast<double>(options.job.cores * options.request.demand.count)) {}

void TrialPlacer::adjust() {
  slots_.want_alone(!to_run_alone_.empty());
  if (!options_.packs_by_load || !packing_.has_measured()) return;
  options_.per_device = packing_.per_device();
  slots_.set_jobs_per_lease(options_.per_device);
  if (std::exchange(announced_, options_.per_device) != options_.per_device)
    note_("--per-gpu auto runs " + packing_.describe());
}

void TrialPlacer::look_at(const std::list<TrialRun>& runs) {
  const auto is_young = [](const TrialRun& run) { return run.load().watched < 1min; };
  if (!options_.packs_by_load || packing_.has_measured() || std::ranges::all_of(runs, is_young))
    return;
  for (const TrialRun& run : runs) {
    if (!is_young(run)) packing_.observe(run.load());
  }
  adjust();
}

void TrialPlacer::trial_ended(const TrialRun& run) {
  if (run.was_crowded_out()) {
    note_(fmt::format("trial {} ran out of GPU memory beside others, and will be rerun alone{}",
                      run.trial().number,
                      run.about_shares().empty() ? "" : "\n" + run.about_shares()));
    to_run_alone_.insert(run.trial().id);
    packing_.note_out_of_memory(run.load());
  } else if (options_.packs_by_load && !run.was_interrupted() &&
             run.end().state != TrialState::fail) {
    packing_.observe(run.load());
  }
  adjust();
}

bool TrialPlacer::trial_starts(std::int64_t id, const JobClaim& claim) {
  if (to_run_alone_.erase(id) == 0) return false;
  slots_.keep_alone(claim);
  return true;
}

void TrialPlacer::catch_up(const TrialCache& cache) {
  std::erase_if(to_run_alone_, [&](std::int64_t id) {
    const Trial* trial = cache.find(id);
    return trial == nullptr || trial->state != TrialState::waiting;
  });
  adjust();
}

}  // namespace inspan
