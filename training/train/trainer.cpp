#include "inspan/trainer.h"

#include <torch/optim/optimizer.h>

#include <cstdio>
#include <optional>

#include "base/error.h"
#include "base/numbers.h"
#include "base/units.h"
#include "inspan/gradients.h"
#include "inspan/running_mean.h"
#include "state/entries.h"
#include "train/learning_rate.h"

namespace inspan {

class Trainer::Impl {
 public:
  Impl(const World& world, torch::nn::Module& module, torch::optim::Optimizer& optimizer,
       TrainerOptions options)
      : world_(world),
        module_(module),
        optimizer_(optimizer),
        options_(std::move(options)),
        scaler_(world, {.enabled = options_.precision == Precision::fp16}) {
    if (options_.epochs < 1) throw Error("epochs must be at least 1 (got {})", options_.epochs);
    if (options_.max_grad_norm < 0 || options_.checkpoint_steps < 0)
      throw Error("max_grad_norm and checkpoint_steps cannot be negative");
    if (options_.checkpoint_steps > 0 && options_.checkpoint_folder.empty())
      throw Error("checkpoint_steps needs a checkpoint_folder");
    if (options_.schedule) schedule_.emplace(optimizer, options_.schedule);
  }

  void use(const Replica& model, LossFunction loss) {
    accumulator_.emplace(model, options_.accumulation);
    parameters_ = model.parameters();
    replicas_ = world_;
    forward_backward_ = [this, loss = std::move(loss)](const Batch& batch) {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): set just above
      return accumulator_->forward_backward(batch, loss, &scaler_);
    };
  }

  void use(Pipeline& model, Criterion criterion) {
    if (options_.accumulation.automatic || options_.accumulation.micro_batch_size != 0 ||
        options_.accumulation.count_terms || options_.accumulation.memory_need)
      throw Error("a pipeline takes no accumulation options; it has its own");
    pipeline_ = &model;
    parameters_ = model.parameters();
    replicas_ = model.replicas();
    shards_ = model.stages();
    forward_backward_ = [this, criterion = std::move(criterion)](const Batch& batch) {
      return pipeline_->forward_backward(batch, criterion, &scaler_);
    };
  }

  EpochReport fit(Loader& loader) {
    check(loader);
    auto checkpoints = open_checkpoints(loader);
    const bool has_resumed = checkpoints && checkpoints->restore();
    if (!has_resumed && loader.epoch() >= options_.epochs)
      throw Error("the loader has given {} epochs already; epochs is a total", loader.epoch());
    if (!options_.schedule && loader.epoch() < options_.epochs) check_learning_rate(optimizer_);
    while (loader.epoch() < options_.epochs) {
      const Times start = times(loader);
      for (const Batch& batch : loader) {
        const at::Tensor loss = step(batch);
        if (options_.after_step) options_.after_step(loader.sampler().step(), loss);
        if (checkpoints && is_time_to_save(loader.sampler())) checkpoints->save();
      }
      report_epoch(loader, start);
      if (checkpoints) checkpoints->save();
    }
    return report_;
  }

 private:
  struct Times {
    Seconds data;
    Seconds communication;
    Instant now;
  };

  at::Tensor step(const Batch& batch) {
    at::Tensor loss;
    {
      const Autocast autocast(world_.device(), options_.precision);
      loss = forward_backward_(batch);
    }
    if (options_.max_grad_norm > 0) {
      scaler_.unscale(optimizer_);
      clip_grad_norm(parameters_, options_.max_grad_norm, shards_);
    }
    scaler_.step_without_waiting(optimizer_);
    scaler_.update();
    if (schedule_) schedule_->step();
    loss_.add(loss, batch.weight > 0 ? static_cast<double>(batch.size()) : 0);
    return loss;
  }

  void check(const Loader& loader) const {
    if (loader.sampler().options().evaluation)
      throw Error("cannot train on a loader for evaluation, whose ranks may take unequal steps");
    if (loader.world().size() != replicas_.size() || loader.world().rank() != replicas_.rank()) {
      throw Error("the loader deals to {} ranks, but the model has {} replicas; make it with {}",
                  loader.world().size(), replicas_.size(),
                  pipeline_ != nullptr ? "the pipeline's replicas()" : "the model's world");
    }
  }

  // An epoch's last step is saved after its report, which a resumed run would else leave out.
  bool is_time_to_save(const DistributedSampler& sampler) const {
    return options_.checkpoint_steps > 0 && sampler.step() % options_.checkpoint_steps == 0 &&
           sampler.step() % sampler.steps_per_epoch() != 0;
  }

  Times times(const Loader& loader) const {
    return {loader.waiting_time(), world_.communication_time(), Clock::now()};
  }

  void report_epoch(const Loader& loader, const Times& start) {
    report_.epoch = loader.epoch();
    report_.loss = std::exchange(loss_, {}).value(replicas_);
    const Times end = times(loader);
    report_.data = end.data - start.data;
    report_.communication = end.communication - start.communication;
    report_.compute =
        std::max<Seconds>(end.now - start.now - report_.data - report_.communication, Seconds());
    if (options_.validate) report_.metrics = options_.validate();
    announce();
  }

  void announce() const {
    if (options_.after_epoch) return options_.after_epoch(report_);
    if (world_.rank() != 0) return;
    fmt::print("{}\n", report_.line());
    std::fflush(stdout);
  }

  std::optional<Checkpoints> open_checkpoints(Loader& loader) {
    const auto& folder = options_.checkpoint_folder;
    if (folder.empty()) return std::nullopt;
    auto checkpoints =
        pipeline_ != nullptr ? Checkpoints(folder, *pipeline_) : Checkpoints(folder, world_);
    if (options_.add_to_checkpoints) options_.add_to_checkpoints(checkpoints);
    checkpoints.add("model", module_);
    checkpoints.add("optimizer", optimizer_);
    checkpoints.add("scaler", scaler_);
    if (schedule_) checkpoints.add("schedule", *schedule_);
    checkpoints.add("sampler", loader);
    if (accumulator_) checkpoints.add("accumulator", *accumulator_);
    checkpoints.add(
        "trainer", [this] { return progress(); },
        [this](const State& state) { load_progress(state); });
    return checkpoints;
  }

  State progress() const {
    State state{{"loss_so_far", loss_.totals(replicas_)},
                {"epoch", integer_entry(report_.epoch)},
                {"loss", at::scalar_tensor(report_.loss, at::kDouble)}};
    for (const auto& [name, value] : report_.metrics)
      state["metrics." + name] = at::scalar_tensor(value, at::kDouble);
    return state;
  }

  void load_progress(const State& state) {
    const at::Tensor totals = entry_in(state, "loss_so_far");
    loss_.reset();
    if (replicas_.rank() == 0)
      loss_.add(totals[0].div(totals[1]).to(world_.device()), totals[1].item<double>());
    report_ = {.epoch = integer_in(state, "epoch"), .loss = entry_in(state, "loss").item<double>()};
    for (const auto& [name, value] : state) {
      if (name.starts_with("metrics."))
        report_.metrics[name.substr(name.find('.') + 1)] = value.item<double>();
    }
  }

  World world_;
  World replicas_;
  World shards_;
  torch::nn::Module& module_;
  std::vector<at::Tensor> parameters_;
  torch::optim::Optimizer& optimizer_;
  TrainerOptions options_;
  GradScaler scaler_;
  std::optional<Schedule> schedule_;
  std::optional<Accumulator> accumulator_;
  Pipeline* pipeline_ = nullptr;
  LossFunction forward_backward_;
  RunningMean loss_;
  EpochReport report_;
};

std::string EpochReport::line() const {
  std::string text = fmt::format("epoch={} loss={}", epoch, brief_number(loss));
  for (const auto& [name, value] : metrics)
    text += fmt::format(" {}={}", name, brief_number(value));
  return text + " " + times();
}

std::string EpochReport::times() const {
  return fmt::format("data_seconds={:.3f} compute_seconds={:.3f} communication_seconds={:.3f}",
                     data.count(), compute.count(), communication.count());
}

Trainer::Trainer(const Replica& model, torch::optim::Optimizer& optimizer, LossFunction loss,
                 TrainerOptions options)
    : impl_(std::make_unique<Impl>(model.world(), model.module(), optimizer, std::move(options))) {
  impl_->use(model, std::move(loss));
}

Trainer::Trainer(Pipeline& model, torch::optim::Optimizer& optimizer, Criterion criterion,
                 TrainerOptions options)
    : impl_(std::make_unique<Impl>(model.world(), model.module(), optimizer, std::move(options))) {
  impl_->use(model, std::move(criterion));
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

EpochReport Trainer::fit(Loader& loader) {
  return impl_->fit(loader);
}

}  // namespace inspan
