#pragma once

#include <functional>
#include <string>

#include "inspan/trainer.h"
#include "recipes/common/run_folder.h"
#include "recipes/common/settings.h"

namespace inspan {

// What the training runs of all recipes share: resuming, progress and the lines that they print.
// The settings and the folder have to outlive it.
class TrainingRun {
 public:
  // A collective. The loader has `samples` of `things`, such as "images".
  TrainingRun(const RecipeSettings& settings, const RunFolder& out, RunIdentity identity,
              const Loader& loader, std::int64_t samples, std::string things);

  std::int64_t total_steps() const { return steps_ * settings_.epochs; }
  // Completes a recipe's own. Its add_to_checkpoints is called once the folder is this run's.
  TrainerOptions trainer_options(TrainerOptions own);
  // After training, false if the run had finished before.
  bool has_stepped() const { return has_stepped_; }

  // Only rank 0 prints: a note to standard error, or a line of metrics to standard output.
  void say(const std::string& text);
  void print(const std::string& line);
  void print_epoch(const EpochReport& report, const std::string& metrics);
  void clear_progress() { progress_.clear(); }

 private:
  void note(std::int64_t step);

  const RecipeSettings& settings_;
  const RunFolder& out_;
  RunIdentity identity_;
  World world_;
  std::int64_t steps_;  // of an epoch
  ProgressMeter progress_;
  bool has_stepped_ = false;
};

// Such as "2 ranks on GPUs".
std::string describe_ranks(const World& world);

}  // namespace inspan
