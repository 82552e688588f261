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
  EpochReport fit(Trainer& trainer, Loader& loader) const;
  bool keeps_best() const { return keeps_best_; }
  // After training, false if the run had finished before.
  bool has_trained() const { return has_trained_; }
  // Whether this epoch's model and results replace those in the folder.
  bool is_kept(const EpochReport& report) const;
  // A collective, after training. It gives `model` the weights of the epoch that the folder keeps,
  // which rank 0 reads, and returns that epoch's report.
  EpochReport take_kept(const Trainer& trainer, const EpochReport& last, torch::nn::Module& model,
                        const std::function<State()>& read_weights) const;

  // Only rank 0 prints: a note to standard error, or a line of metrics to standard output.
  void say(const std::string& text);
  void print(const std::string& line);
  void print_epoch(const EpochReport& report, const std::string& metrics);
  // The last line, where that epoch is not the last. A search then scores the model that it gets.
  void print_kept(const EpochReport& kept, const std::string& metrics);
  void clear_progress() { progress_.clear(); }

 private:
  void claim();

  const RecipeSettings& settings_;
  const RunFolder& out_;
  RunIdentity identity_;
  World world_;
  std::int64_t steps_;  // of an epoch
  ProgressMeter progress_;
  bool keeps_best_ = false;
  std::string change_;  // to say at the first step
  bool has_trained_ = false;
};

// Such as "2 ranks on GPUs".
std::string describe_ranks(const World& world);

}  // namespace inspan
