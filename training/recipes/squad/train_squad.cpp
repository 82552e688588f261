#include <ATen/Context.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "inspan/memory.h"
#include "inspan/running_mean.h"
#include "recipes/common/optimizers.h"
#include "recipes/common/training_run.h"
#include "recipes/squad/answering.h"
#include "recipes/squad/squad.h"
#include "squad/predictions.h"

namespace inspan {
namespace {

class SquadRun {
 public:
  SquadRun(const SquadPlan& plan, const World& world)
      : plan_(plan),
        settings_(plan.settings),
        world_(world),
        model_(plan.model, world),
        loader_(plan.training, world,
                {.batch_size = settings_.batch_size,
                 .seed = static_cast<std::uint64_t>(settings_.seed),
                 .lengths = plan.training->lengths()},
                {.threads = 1}),
        logged_(loader_.sampler()),
        run_(settings_, plan.out, plan.identity(), loader_, plan.training->size(), "windows") {}

  void fit() {
    // Each rank drops out other units.
    at::manual_seed(static_cast<std::uint64_t>(settings_.seed) + world_.rank());
    const auto optimizer = optimizer_for<FusedAdamW>(
        *plan_.model,
        torch::optim::AdamWOptions(settings_.lr).weight_decay(settings_.weight_decay));
    const auto loss = [this](const Batch& batch) {
      const auto& rows = batch.tensors;
      return answer_loss(model_(rows[0], rows[1], rows[2]), rows[3]);
    };
    Trainer trainer(model_, *optimizer, loss, trainer_options());
    const EpochReport last = run_.fit(trainer, loader_);
    if (!run_.has_trained()) {
      run_.say("this run has finished already");
      const EpochReport kept = run_.take_kept(trainer, last, *plan_.model, [this] {
        return state_of(
            *Pretrained(plan_.out.path().string(), Downloads::none).load_model(std::nullopt));
      });
      validate();  // the predict file may be another
      finish_epoch(kept);
    } else if (!run_.is_kept(last)) {
      run_.print_kept(trainer.best(), scores_line(trainer.best().metrics));
    }
    run_.say(fmt::format("the model{} in {}", plan_.asked ? " and its answers are" : " is",
                         plan_.out.path().string()));
  }

 private:
  TrainerOptions trainer_options() {
    const std::int64_t total = run_.total_steps();
    const auto warmup =
        static_cast<std::int64_t>(std::ceil(settings_.warmup * static_cast<double>(total)));
    return run_.trainer_options(
        {.accumulation = {.memory_need = [this](const Batch& batch) { return length_of(batch); }},
         .max_grad_norm = settings_.max_grad_norm,
         .schedule = linear_decay(total, std::min(warmup, total - 1)),
         .add_to_checkpoints = [this](Checkpoints& /*checkpoints*/) { introduce(); },
         .validate = [this] { return validate(); },
         .after_epoch = [this](const EpochReport& report) { finish_epoch(report); },
         .after_step = [this](std::int64_t step,
                              const at::Tensor& loss) { finish_step(step, loss); },
         .best = {.metric = plan_.asked && plan_.asked->set().is_labelled ? "f1" : "",
                  .maximize = true}});
  }

  // All ranks pad to one length. An epoch's last batch may have fewer rows, and so need less.
  std::optional<std::int64_t> length_of(const Batch& batch) const {
    const DistributedSampler& sampler = loader_.sampler();
    if (sampler.step() % sampler.steps_per_epoch() == 0) return std::nullopt;
    return batch.input().size(1);
  }

  void introduce() {
    run_.say(fmt::format("training {} ({}) on {} in {}, for {}, with {}",
                         plan_.pretrained.config().name(),
                         plan_.pretrained.tokenizer().rules().lowercase ? "uncased" : "cased",
                         count_of(plan_.training->set().questions.size(), "question"),
                         count_of(plan_.training->size(), "window"),
                         count_of(run_.total_steps(), "step"), describe_ranks(world_)));
  }

  // All ranks have the same weights, and so throw together.
  void check_finite(std::span<const at::Tensor> weights, std::int64_t step) {
    const auto is_finite = [](const at::Tensor& x) { return x.isfinite().all().item<bool>(); };
    if (std::ranges::all_of(weights, is_finite)) return;
    run_.clear_progress();
    throw Error("the loss has diverged by step {}; try a lower --lr, and another --out", step);
  }

  void finish_step(std::int64_t step, const at::Tensor& loss) {
    // Looking waits for a GPU. A NaN anywhere reaches the last layer within a step.
    constexpr std::int64_t steps_between_looks = 50;
    const std::span weights(model_.parameters());
    const bool ends_epoch = step % loader_.sampler().steps_per_epoch() == 0;
    if (ends_epoch || (settings_.checkpoint_steps > 0 && step % settings_.checkpoint_steps == 0))
      check_finite(weights, step);
    if (step % steps_between_looks == 0) check_finite(weights.last(1), step);
    // Each batch has another shape, and leaves holes in the heap that the next ones do not fit.
    constexpr std::int64_t steps_between_releases = 20;
    if (world_.device().is_cpu() && step % steps_between_releases == 0)
      release_cached_memory(world_.device());
    if (settings_.log_steps == 0) return;
    logged_.seek(step - 1);
    recent_loss_.add(loss, logged_.next().weight);
    if (step % settings_.log_steps != 0) return;
    const double mean = std::exchange(recent_loss_, {}).value(world_);
    run_.print(fmt::format("step={} loss={}", step, brief_number(mean)));
  }

  // The scores are on rank 0 only.
  Metrics validate() {
    run_.clear_progress();
    check_finite(model_.parameters(), loader_.sampler().step());  // of a checkpoint, perhaps
    // Before answering, which may take long or fail.
    if (!run_.keeps_best()) on_rank_0(world_, [&] { save_model(); });
    if (plan_.asked) answers_ = answer_questions(plan_, world_);
    return answers_ && !answers_->scores().is_null() ? answers_->scores().get<Metrics>()
                                                     : Metrics();
  }

  void save_model() const {
    // They would pass for those of the new model.
    for (const auto& name : prediction_files()) {
      if (run_.has_trained()) std::filesystem::remove(plan_.out.path() / name);
    }
    plan_.pretrained.save(*plan_.model, {plan_.training->set().has_unanswerable, plan_.windowing},
                          plan_.out);
  }

  // The files come before the checkpoint, so a run that is killed between them writes them again.
  void finish_epoch(const EpochReport& report) {
    const auto answers = std::exchange(answers_, std::nullopt);
    on_rank_0(world_, [&] {
      if (!run_.is_kept(report)) return;
      if (run_.keeps_best()) save_model();
      if (answers) answers->write(plan_.out.path());
    });
    run_.print_epoch(report, answers ? scores_line(answers->scores()) : "");
  }

  const SquadPlan& plan_;
  const SquadSettings& settings_;
  World world_;
  DistributedDataParallel<AnswerModel> model_;
  Loader loader_;
  DistributedSampler logged_;  // tells the weight of a step's loss
  RunningMean recent_loss_;
  TrainingRun run_;
  std::optional<Answers> answers_;  // between validating and reporting
};

}  // namespace

void train_squad(const SquadPlan& plan, const World& world) {
  SquadRun(plan, world).fit();
}

}  // namespace inspan
