#include "recipes/common/training_run.h"

#include "base/messages.h"
#include "base/numbers.h"
#include "base/text.h"
#include "comm/bytes.h"

namespace inspan {

TrainingRun::TrainingRun(const RecipeSettings& settings, const RunFolder& out, RunIdentity identity,
                         const Loader& loader, std::int64_t samples, std::string things)
    : settings_(settings),
      out_(out),
      identity_(std::move(identity)),
      world_(loader.world()),
      steps_(loader.sampler().steps_per_epoch()),
      progress_(settings.progress_on(world_), total_steps(),
                static_cast<double>(samples) / static_cast<double>(steps_), std::move(things)) {
  // Their counts of passes may differ, but with auto a step has other collectives.
  check_same_on_all_ranks(world_, settings.accumulate ? "fixed" : "auto",
                          "uses of --accumulate auto");
}

TrainerOptions TrainingRun::trainer_options(TrainerOptions own) {
  own.epochs = settings_.epochs;
  own.precision = settings_.precision();
  own.accumulation.micro_batch_size = settings_.pass_size(world_);
  own.accumulation.automatic = !settings_.accumulate;
  own.checkpoint_folder = out_.checkpoints();
  own.checkpoint_steps = settings_.checkpoint_steps;
  own.add_to_checkpoints = [this, add = own.add_to_checkpoints](Checkpoints& checkpoints) {
    on_rank_0(world_, [&] { out_.claim(identity_); });
    if (add) add(checkpoints);
  };
  own.after_step = [this, after = own.after_step](std::int64_t step, const at::Tensor& loss) {
    note(step);
    if (after) after(step, loss);
  };
  return own;
}

void TrainingRun::note(std::int64_t step) {
  const std::int64_t epoch = ((step - 1) / steps_) + 1;
  if (!std::exchange(has_stepped_, true) && step > 1)
    say(fmt::format("resumed in epoch {}, after step {}", epoch, step - 1));
  progress_.advance(step, fmt::format("epoch {}/{}", epoch, settings_.epochs));
}

void TrainingRun::say(const std::string& text) {
  progress_.clear();
  if (world_.rank() == 0) print_note(text);
}

void TrainingRun::print(const std::string& line) {
  progress_.clear();
  if (world_.rank() != 0) return;
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

void TrainingRun::print_epoch(const EpochReport& report, const std::string& metrics) {
  print(fmt::format("epoch={} {}{}train_loss={}{}", report.epoch, metrics,
                    metrics.empty() ? "" : " ", brief_number(report.loss),
                    has_stepped_ ? " " + report.times() : ""));
}

std::string describe_ranks(const World& world) {
  return count_of(world.size(), "rank") + (world.device().is_cpu() ? " on CPUs" : " on GPUs");
}

}  // namespace inspan
