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
  check_same_on_all_ranks(world_, std::to_string(settings.patience), "values of --patience");
  keeps_best_ = broadcast_bytes(world_, identity_.keeps_best() ? "best" : "last") == "best";
}

TrainerOptions TrainingRun::trainer_options(TrainerOptions own) {
  own.epochs = settings_.epochs;
  own.precision = settings_.precision();
  own.accumulation.micro_batch_size = settings_.pass_size(world_);
  own.accumulation.automatic = !settings_.accumulate;
  own.checkpoint_folder = out_.checkpoints();
  own.checkpoint_steps = settings_.checkpoint_steps;
  own.add_to_checkpoints = [this, add = own.add_to_checkpoints](Checkpoints& checkpoints) {
    on_rank_0(world_, [&] { claim(); });
    if (add) add(checkpoints);
  };
  own.after_step = [this, after = own.after_step](std::int64_t step, const at::Tensor& loss) {
    has_trained_ = true;
    if (!change_.empty()) say(std::exchange(change_, {}));
    progress_.advance(step,
                      fmt::format("epoch {}/{}", ((step - 1) / steps_) + 1, settings_.epochs));
    if (after) after(step, loss);
  };
  // A resumed run may have only an epoch's validation left.
  own.validate = [this, validate = own.validate] {
    has_trained_ = true;
    return validate();
  };
  own.best.patience = settings_.patience;
  own.note = [this](const std::string& text) { say(text); };
  return own;
}

void TrainingRun::claim() {
  const Json saved = out_.saved_identity();
  out_.claim(identity_);
  if (saved.is_null() || saved.at("options").at("--epochs") == settings_.epochs) return;
  change_ =
      fmt::format("--epochs was {}; from here on, the learning rate is that of a run of {} epochs",
                  dump_json(saved.at("options").at("--epochs")), settings_.epochs);
}

EpochReport TrainingRun::fit(Trainer& trainer, Loader& loader) const {
  EpochReport last = trainer.fit(loader);
  if (const std::int64_t step = loader.sampler().step(); step > total_steps()) {
    throw UsageError(
        "--epochs is {}, but the run in {} has reached epoch {}; raise it, or choose another --out",
        settings_.epochs, out_.path().string(), ((step - 1) / steps_) + 1);
  }
  return last;
}

bool TrainingRun::is_kept(const EpochReport& report) const {
  return !keeps_best_ || report.is_best;
}

EpochReport TrainingRun::take_kept(const Trainer& trainer, const EpochReport& last,
                                   torch::nn::Module& model,
                                   const std::function<State()>& read_weights) const {
  if (is_kept(last)) return last;
  on_rank_0(world_, [&] { load_state(model, read_weights()); });
  for (const auto& [name, tensor] : state_of(model)) world_.broadcast(tensor);
  return trainer.best();
}

void TrainingRun::print_kept(const EpochReport& kept, const std::string& metrics) {
  print(fmt::format("kept_epoch={} {}", kept.epoch, metrics));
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
                    has_trained_ ? " " + report.times() : ""));
}

std::string describe_ranks(const World& world) {
  return count_of(world.size(), "rank") + (world.device().is_cpu() ? " on CPUs" : " on GPUs");
}

}  // namespace inspan
