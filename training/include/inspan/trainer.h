#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "inspan/accumulator.h"
#include "inspan/checkpoints.h"
#include "inspan/evaluate.h"
#include "inspan/pipeline.h"
#include "inspan/schedule.h"

namespace inspan {

struct EpochReport {
  std::int64_t epoch = 0;  // counted from 1
  double loss = 0;         // the mean over the epoch's samples on all ranks
  Metrics metrics;         // from TrainerOptions::validate
  // How this rank spent its time in the epoch's training steps. In an epoch that was resumed, only
  // the time since resuming counts.
  std::chrono::duration<double> data{};
  std::chrono::duration<double> compute{};
  std::chrono::duration<double> communication{};

  // The report as a line that `inspan tune` can read:
  //   epoch=3 loss=0.41 val_loss=0.52 data_seconds=0.1 ...
  std::string line() const;
  // Only the three times from line().
  std::string times() const;
};

struct TrainerOptions {
  std::int64_t epochs = 1;
  // With fp16, the Trainer also uses a GradScaler.
  Precision precision = Precision::fp32;
  // Leave this unset with a Pipeline, which has its own micro-batch options.
  AccumulatorOptions accumulation;
  // Gradients are clipped to this total norm. With 0, they are not clipped.
  double max_grad_norm = 0;
  // By default, the learning rate is constant.
  Curve schedule;
  // If this is set, fit() resumes from the folder's newest checkpoint, and saves one after each
  // epoch and every `checkpoint_steps` steps.
  std::filesystem::path checkpoint_folder;
  std::int64_t checkpoint_steps = 0;
  // Adds parts of your own to the checkpoints. They are restored before the Trainer's parts.
  std::function<void(Checkpoints&)> add_to_checkpoints;

  // These callbacks run on every rank. Without `after_epoch`, rank 0 prints each report's line().
  std::function<Metrics()> validate;
  std::function<void(const EpochReport&)> after_epoch;
  std::function<void(std::int64_t step, const at::Tensor& loss)> after_step;
};

// The standard training loop, built from the library's other classes. The optimizer, and the
// pipeline if there is one, must outlive the Trainer.
class Trainer {
 public:
  Trainer(const Replica& model, torch::optim::Optimizer& optimizer, LossFunction loss,
          TrainerOptions options = {});
  Trainer(Pipeline& model, torch::optim::Optimizer& optimizer, Criterion criterion,
          TrainerOptions options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // Every rank must call this. It trains until the loader has completed `epochs` epochs in total,
  // and returns the last epoch's report.
  EpochReport fit(Loader& loader);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inspan
