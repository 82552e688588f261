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
  double loss = 0;         // the mean over the epoch's samples, or counted terms, on all ranks
  Metrics metrics;         // from TrainerOptions::validate
  // How this rank spent its time in the epoch's training steps. In an epoch that was resumed, only
  // the time since resuming counts.
  std::chrono::duration<double> data{};
  std::chrono::duration<double> compute{};
  std::chrono::duration<double> communication{};
  // Whether TrainerOptions::best finds this epoch better than all before it.
  bool is_best = false;

  // The report as a line that `inspan tune` can read:
  //   epoch=3 loss=0.41 val_loss=0.52 data_seconds=0.1 ...
  std::string line() const;
  // Only the three times from line().
  std::string times() const;
};

// The tensors have one element, and are on the device. Reading them waits for it.
struct StepReport {
  std::int64_t step = 0;     // counted from 1, over all epochs
  std::int64_t epoch = 0;    // counted from 1
  at::Tensor loss;           // the mean over this rank's batch
  double learning_rate = 0;  // that this step used for the first parameter group
  at::Tensor grad_norm;      // of the global batch, before clipping
};

// How epochs are compared. NaN is never the best, and a tie goes to the earlier epoch.
struct BestOptions {
  // One of the names that TrainerOptions::validate returns, or "loss" for the training loss.
  std::string metric;
  bool maximize = false;
  // Stop after this many epochs in a row that are not the best. With 0, never stop early.
  std::int64_t patience = 0;
  // If this is set, rank 0 saves the best epoch's weights there, as safetensors.
  std::filesystem::path file;
};

// Why fit() returned.
enum class FitEnd : std::uint8_t { finished, out_of_patience, stopped };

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
  // epoch and every `checkpoint_steps` steps. On SIGTERM to any rank, it saves one after the
  // current step, and every rank then ends by that signal.
  std::filesystem::path checkpoint_folder;
  std::int64_t checkpoint_steps = 0;
  // Adds parts of your own to the checkpoints. They are restored before the Trainer's parts.
  std::function<void(Checkpoints&)> add_to_checkpoints;

  // These callbacks run on every rank. Without `after_epoch`, rank 0 prints each report's line().
  std::function<Metrics()> validate;
  std::function<void(const EpochReport&)> after_epoch;
  std::function<void(std::int64_t step, const at::Tensor& loss)> after_step;
  // Like `after_step`, with more to report. It costs the computation of the gradients' norm.
  std::function<void(const StepReport&)> report_step;

  BestOptions best;
  // If this is set, rank 0 writes each step's loss, learning rate and gradient norm there, and each
  // epoch's metrics.
  std::filesystem::path tensorboard_folder;
  // Called on rank 0 to say where the run resumed, or why it ends early. By default that goes to
  // stderr.
  std::function<void(const std::string&)> note;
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
  // or until it is stopped early, and returns the report of the last epoch that was completed.
  EpochReport fit(Loader& loader);

  // Makes fit() save a checkpoint and return on every rank, once the current step or validation has
  // ended. One rank's call is enough, from a callback, another thread or a signal handler. Another
  // fit() goes on from there.
  void stop();

  FitEnd end() const;
  // The report of the best epoch so far, whose `epoch` is 0 if there is none.
  const EpochReport& best() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inspan
