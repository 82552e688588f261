#include "inspan/trainer.h"

#include <torch/optim/optimizer.h>

#include <atomic>
#include <cstdio>
#include <optional>

#include "base/error.h"
#include "base/messages.h"
#include "base/units.h"
#include "comm/bytes.h"
#include "comm/group.h"
#include "inspan/gradients.h"
#include "inspan/running_mean.h"
#include "state/entries.h"
#include "train/epoch_history.h"
#include "train/learning_rate.h"
#include "train/step_log.h"
#include "train/termination.h"

namespace inspan {

class Trainer::Impl {
 public:
  Impl(const World& world, torch::nn::Module& module, torch::optim::Optimizer& optimizer,
       TrainerOptions options)
      : world_(world),
        module_(module),
        optimizer_(optimizer),
        options_(std::move(options)),
        scaler_(world, {.enabled = options_.precision == Precision::fp16}),
        history_(options_.best) {
    if (options_.epochs < 1) throw Error("epochs must be at least 1 (got {})", options_.epochs);
    if (options_.max_grad_norm < 0 || options_.checkpoint_steps < 0)
      throw Error("max_grad_norm and checkpoint_steps cannot be negative");
    if (options_.checkpoint_steps > 0 && options_.checkpoint_folder.empty())
      throw Error("checkpoint_steps needs a checkpoint_folder");
    if (!options_.note) options_.note = print_note;
    if (options_.schedule) schedule_.emplace(optimizer, options_.schedule);
  }

  void use(const Replica& model, LossFunction loss) {
    accumulator_.emplace(model, options_.accumulation);
    parameters_ = model.parameters();
    replicas_ = world_;
    count_terms_ = options_.accumulation.count_terms;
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
    count_terms_ = model.options().count_terms;
    forward_backward_ = [this, criterion = std::move(criterion)](const Batch& batch) {
      return pipeline_->forward_backward(batch, criterion, &scaler_);
    };
  }

  EpochReport fit(Loader& loader) {
    check(loader);
    // The folder's lock is held only during this call.
    const std::unique_ptr<Impl, void (*)(Impl*)> closer(this, [](Impl* self) { self->close(); });
    open_checkpoints(loader);
    const bool has_resumed = checkpoints_ && checkpoints_->restore();
    if (!has_resumed && loader.epoch() >= options_.epochs)
      throw Error("the loader has given {} epochs already; epochs is a total", loader.epoch());
    if (!options_.schedule && loader.epoch() < options_.epochs) check_learning_rate(optimizer_);
    std::optional<TerminationWatch> watch;
    if (checkpoints_) watch.emplace();
    const DistributedSampler& sampler = loader.sampler();
    const bool owes_report =
        has_resumed && is_between_epochs(sampler) && history_.last().epoch < loader.epoch();
    if (has_resumed && (owes_report || is_unfinished(loader))) {
      note(fmt::format("resumed in epoch {}, after step {}", loader.epoch() + (owes_report ? 0 : 1),
                       sampler.step()));
    }
    if (!options_.tensorboard_folder.empty())
      log_.emplace(options_.tensorboard_folder, sampler.step() + 1, world_, replicas_);
    saved_at_ = Clock::now();
    Wish wish = owes_report ? finish_epoch(loader, times(loader)) : Wish::go_on;
    while (wish < Wish::stop && is_unfinished(loader)) wish = train_epoch(loader);
    conclude(loader, wish);
    return history_.last();
  }

  const EpochReport& best() const { return history_.best(); }

  std::atomic<bool> should_stop = false;
  FitEnd end = FitEnd::finished;

 private:
  struct Times {
    Seconds data;
    Seconds communication;
    Instant now;
  };

  // What a rank wants after a step. The ranks follow the last of these that any of them wants.
  enum class Wish : std::uint8_t { go_on, save, stop, terminate };

  static bool is_between_epochs(const DistributedSampler& sampler) {
    return sampler.step() % sampler.steps_per_epoch() == 0;
  }

  bool is_unfinished(const Loader& loader) const {
    return loader.epoch() < options_.epochs && !history_.is_out_of_patience();
  }

  Wish agree(Wish own) {
    if (should_stop.exchange(false)) own = Wish::stop;
    if (checkpoints_ && TerminationWatch::has_signal()) own = Wish::terminate;
    if (world_.size() == 1) return own;
    auto& vote = *vote_.mutable_data_ptr<std::uint8_t>();
    vote = static_cast<std::uint8_t>(own);
    on_hosts(world_).all_reduce(vote_, Reduce::max);
    return static_cast<Wish>(vote);
  }

  Wish train_epoch(Loader& loader) {
    // Validation cannot be interrupted, and may outlast the grace after a SIGTERM.
    constexpr Seconds most_unsaved_in_validation{30};
    const Times start = times(loader);
    const DistributedSampler& sampler = loader.sampler();
    for (const Batch& batch : loader) {
      step(batch, sampler);
      const bool is_last = is_between_epochs(sampler);
      const bool is_due = is_last ? Clock::now() - saved_at_ > most_unsaved_in_validation
                                  : options_.checkpoint_steps > 0 &&
                                        sampler.step() % options_.checkpoint_steps == 0;
      const Wish wish = agree(is_due ? Wish::save : Wish::go_on);
      if (is_last && wish == Wish::stop) return std::max(finish_epoch(loader, start), wish);
      if (wish != Wish::go_on) save();
      if (wish >= Wish::stop) return wish;
    }
    return finish_epoch(loader, start);
  }

  void step(const Batch& batch, const DistributedSampler& sampler) {
    StepReport report{.step = sampler.step(),
                      .epoch = ((sampler.step() - 1) / sampler.steps_per_epoch()) + 1};
    {
      const Autocast autocast(world_.device(), options_.precision);
      report.loss = forward_backward_(batch);
    }
    if (options_.max_grad_norm > 0 || options_.report_step || log_) {
      scaler_.unscale(optimizer_);
      report.grad_norm = options_.max_grad_norm > 0
                             ? clip_grad_norm(parameters_, options_.max_grad_norm, shards_)
                             : grad_norm(parameters_, shards_);
    }
    if ((options_.report_step || log_) && !optimizer_.param_groups().empty())
      report.learning_rate = optimizer_.param_groups().front().options().get_lr();
    scaler_.step_without_waiting(optimizer_);
    scaler_.update();
    if (schedule_) schedule_->step();
    const std::int64_t counted = batch.weight == 0 ? 0
                                 : count_terms_    ? count_terms_(batch)
                                                   : batch.size();
    loss_.add(report.loss, static_cast<double>(counted));
    if (log_) log_->add(report, static_cast<double>(counted));
    if (options_.after_step) options_.after_step(report.step, report.loss);
    if (options_.report_step) options_.report_step(report);
  }

  void conclude(const Loader& loader, Wish wish) {
    const std::int64_t step = loader.sampler().step();
    if (wish == Wish::terminate) {
      note(fmt::format("saved a checkpoint after step {} on SIGTERM; the same command resumes",
                       step));
      // A rank that ends sooner would have its launcher end rank 0 before that is said.
      on_hosts(world_).barrier();
      TerminationWatch::terminate();
    }
    end = loader.epoch() >= options_.epochs ? FitEnd::finished
          : history_.is_out_of_patience()   ? FitEnd::out_of_patience
                                            : FitEnd::stopped;
    if (end == FitEnd::out_of_patience) note(history_.why_out_of_patience());
    if (end == FitEnd::stopped) note(fmt::format("stopped after step {}, as asked", step));
  }

  void note(const std::string& text) const {
    if (world_.rank() == 0) options_.note(text);
  }

  void save() {
    if (log_) log_->flush();
    if (checkpoints_) checkpoints_->save();
    saved_at_ = Clock::now();
  }

  void close() {
    checkpoints_.reset();
    log_.reset();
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

  Times times(const Loader& loader) const {
    return {loader.waiting_time(), world_.communication_time(), Clock::now()};
  }

  // Whatever a callback writes comes before the checkpoint, so a resumed run writes it again.
  Wish finish_epoch(const Loader& loader, const Times& start) {
    EpochReport report{.epoch = loader.epoch(), .loss = std::exchange(loss_, {}).value(replicas_)};
    const Times now = times(loader);
    report.data = now.data - start.data;
    report.communication = now.communication - start.communication;
    report.compute =
        std::max<Seconds>(now.now - start.now - report.data - report.communication, Seconds());
    if (options_.validate) report.metrics = options_.validate();
    history_.add(std::move(report), world_);
    if (history_.last().is_best && !options_.best.file.empty()) save_best();
    if (log_) log_->add(history_.last(), loader.sampler().step());
    announce(history_.last());
    save();
    return agree(Wish::go_on);
  }

  void save_best() const {
    const State weights = pipeline_ != nullptr ? pipeline_->gather_weights() : state_of(module_);
    on_rank_0(world_, [&] {
      const auto file = std::filesystem::absolute(options_.best.file);
      std::filesystem::create_directories(file.parent_path());
      save_safetensors(weights, file);
    });
  }

  void announce(const EpochReport& report) const {
    if (options_.after_epoch) return options_.after_epoch(report);
    if (world_.rank() != 0) return;
    fmt::print("{}\n", report.line());
    std::fflush(stdout);
  }

  void open_checkpoints(Loader& loader) {
    const auto& folder = options_.checkpoint_folder;
    if (folder.empty()) return;
    Checkpoints& checkpoints = checkpoints_.emplace(
        pipeline_ != nullptr ? Checkpoints(folder, *pipeline_) : Checkpoints(folder, world_));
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
  }

  State progress() const {
    State state = history_.state();
    state["loss_so_far"] = loss_.totals(replicas_);
    return state;
  }

  void load_progress(const State& state) {
    const at::Tensor totals = entry_in(state, "loss_so_far");
    loss_.reset();
    if (replicas_.rank() == 0)
      loss_.add(totals[0].div(totals[1]).to(world_.device()), totals[1].item<double>());
    history_.load_state(state);
  }

  World world_;
  World replicas_;
  World shards_;
  torch::nn::Module& module_;
  std::vector<at::Tensor> parameters_;
  torch::optim::Optimizer& optimizer_;
  TrainerOptions options_;
  GradScaler scaler_;
  EpochHistory history_;
  std::optional<Schedule> schedule_;
  std::optional<Accumulator> accumulator_;
  Pipeline* pipeline_ = nullptr;
  LossFunction forward_backward_;
  RunningMean loss_;
  TermCount count_terms_;
  at::Tensor vote_ = at::zeros({}, at::kByte);
  // During fit().
  std::optional<Checkpoints> checkpoints_;
  std::optional<StepLog> log_;
  Instant saved_at_;
};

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

void Trainer::stop() {
  impl_->should_stop = true;
}

FitEnd Trainer::end() const {
  return impl_->end;
}

const EpochReport& Trainer::best() const {
  return impl_->best();
}

}  // namespace inspan
