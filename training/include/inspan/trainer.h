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
  std::int64_t epoch = 0;  // from 1
  double loss = 0;         // the mean over its samples, on all ranks
  Metrics metrics;         // from TrainerOptions::validate
  // This rank's time in the epoch's steps, since it started or resumed.
  std::chrono::duration<double> data{};
  std::chrono::duration<double> compute{};
  std::chrono::duration<double> communication{};

  // "epoch=3 loss=0.41 val_loss=0.52 data_seconds=0.1 ...", which inspan tune reads.
  std::string line() const;
  // The three times of that line alone.
  std::string times() const;
};

struct TrainerOptions {
  std::int64_t epochs = 1;
  // fp16 comes with a GradScaler.
  Precision precision = Precision::fp32;
  // Not for a Pipeline, which has its own micro-batches.
  AccumulatorOptions accumulation;
  // With 0, no clipping.
  double max_grad_norm = 0;
  // By default, the learning rate stays.
  Curve schedule;
  // If set, fit() resumes from it, and saves after each epoch and every `checkpoint_steps`.
  std::filesystem::path checkpoint_folder;
  std::int64_t checkpoint_steps = 0;
  // Adds parts of your own. They are restored before the others.
  std::function<void(Checkpoints&)> add_to_checkpoints;

  // All ranks call these. By default, rank 0 prints each report's line.
  std::function<Metrics()> validate;
  std::function<void(const EpochReport&)> after_epoch;
  std::function<void(std::int64_t step, const at::Tensor& loss)> after_step;
};

// The usual loop around the library's pieces. The optimizer and a pipeline have to outlive it.
class Trainer {
 public:
  Trainer(const Replica& model, torch::optim::Optimizer& optimizer, LossFunction loss,
          TrainerOptions options = {});
  Trainer(Pipeline& model, torch::optim::Optimizer& optimizer, Criterion criterion,
          TrainerOptions options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // A collective. It trains until the loader has given `epochs` epochs, and returns the last
  // report.
  EpochReport fit(Loader& loader);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inspan
