#pragma once

#include "tuning/loop/trial_run.h"

namespace inspan {

// The control that a worker has under way. It keeps its lease for the one that may follow.
class ControlRun {
 public:
  // The caller starts `run()`.
  ControlRun(const SearchOptions& options, const TrialChooser& chooser, const Trial& model,
             const Control& control, JobClaim claim)
      : control_(control),
        claim_(std::move(claim)),
        run_(options, chooser, patterns_, chooser.control(model)),
        passes_at_(Clock::now() + control.enough) {}

  TrialRun& run() { return run_; }
  const TrialRun& run() const { return run_; }
  const JobClaim& claim() const { return claim_; }
  // Its INSPAN_TRIAL.
  std::int64_t number() const;
  // For one that has failed. A single success does not show that the script works under any other
  // number, so that trial is then repeated under its own.
  std::optional<Control> second_chance(const TrialCache& cache) const;

  void watch(PollSet& events) const;
  // Once it has ended: its failure, which is empty if it has passed.
  std::optional<std::string> decide(bool search_is_stopping);

 private:
  Control control_;
  JobClaim claim_;
  StepPatterns patterns_;
  TrialRun run_;
  Instant passes_at_;
  bool has_passed_ = false;
};

// The complete trial that a control repeats: the one that was quickest. Null if there is none.
const Trial* model_for_control(const TrialCache& cache);

}  // namespace inspan
