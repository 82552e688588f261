#include <ATen/Context.h>
#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>

#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "recipes/common/training_run.h"
#include "recipes/images/confusion.h"
#include "recipes/images/image_plan.h"
#include "recipes/images/images.h"
#include "recipes/images/skip_log.h"
#include "state/entries.h"

namespace inspan {
namespace {

class ImageRun {
 public:
  ImageRun(const ImagePlan& plan, RunIdentity identity, const World& world)
      : plan_(plan),
        settings_(plan.settings),
        world_(world),
        model_(plan.model, world, {.channels_last = true}),
        training_(plan.training, world,
                  {.batch_size = settings_.batch_size,
                   .seed = static_cast<std::uint64_t>(settings_.seed)},
                  loading(settings_, world)),
        validation_(plan.validation, world, evaluating(settings_, world),
                    loading(settings_, world)),
        run_(settings_, plan.out, std::move(identity), training_, plan.training->size(), "images"),
        skips_(world),
        class_weights_(at::tensor(plan.class_weights, at::kFloat).to(world.device())) {}

  void fit() {
    const auto optimizer = plan_.tuning.make_optimizer(*plan_.model);
    // BatchNorm is the only layer of these models that minds the mode.
    if (plan_.tuning.freezes_batch_norm) model_.eval();
    Trainer trainer(
        model_, *optimizer, [this](const Batch& batch) { return loss_of(batch); },
        trainer_options());
    const EpochReport last = run_.fit(trainer, training_);
    if (!run_.has_trained()) {
      run_.say("this run has finished already");
      EpochReport kept = run_.take_kept(trainer, last, model_.module(), [this] {
        return load_safetensors(plan_.out.path() / "model.safetensors");
      });
      kept.metrics = validate();  // the validation images may have changed
      finish_epoch(kept);
    } else if (!run_.is_kept(last)) {
      run_.print_kept(trainer.best(), metrics_line(trainer.best()));
    }
    if (!run_.is_kept(last)) on_rank_0(world_, [&] { update_skips(); });
    if (!weakest_.empty()) run_.say("the weakest classes are " + weakest_);
    const std::string skipped = skips_.count() == 0 ? ""
                                                    : "; its metrics.json names " +
                                                          count_of(skips_.count(), "skipped file");
    run_.say(fmt::format("the model is in {}{}", plan_.out.path().string(), skipped));
  }

 private:
  at::Tensor loss_of(const Batch& batch) {
    // BatchNorm refuses a lone value, which is all that a small image comes down to.
    const auto doubled = [&](const at::Tensor& rows) {
      return batch.size() == 1 ? at::cat({rows, rows}) : rows;
    };
    const at::Tensor logits = model_(doubled(batch.input()));
    const at::Tensor labels = doubled(batch.target());
    if (plan_.class_weights.empty()) return at::cross_entropy_loss(logits, labels);
    // LibTorch's own weighted mean divides by the weights in this rank's pass.
    return (at::cross_entropy_loss(logits, labels, {}, at::Reduction::None) *
            class_weights_.index_select(0, labels))
        .mean();
  }

  TrainerOptions trainer_options() {
    const std::int64_t total = run_.total_steps();
    return run_.trainer_options(
        {.schedule = cosine_decay(total, total / 20),
         .add_to_checkpoints = [this](Checkpoints& checkpoints) { take_part(checkpoints); },
         .validate = [this] { return validate(); },
         .after_epoch = [this](const EpochReport& report) { finish_epoch(report); },
         .best = {.metric = plan_.class_weights.empty() ? "val_accuracy" : "val_balanced_accuracy",
                  .maximize = true}});
  }

  void take_part(Checkpoints& checkpoints) {
    const auto save = [this] {
      gather_skips();
      return State{{"files", tensor_from_bytes(dump_json(skips_.to_json()))}};
    };
    checkpoints.add("skipped", save, [this](const State& state) {
      skips_.restore(parse_json(bytes_in(entry_in(state, "files"))));
    });
    introduce();
  }

  void introduce() {
    constexpr std::size_t most_shown = 5;
    const std::span classes(plan_.config.classes);
    run_.say(fmt::format("{} has {} classes: {}{}", plan_.sets.root.string(), classes.size(),
                         join(classes.first(std::min(classes.size(), most_shown)), ", "),
                         classes.size() > most_shown ? ", ..." : ""));
    for (const auto& note : plan_.sets.notes) run_.say(note);
    run_.say(fmt::format("training {0} on {1} at {2}x{2}, validating on {3}{4}, with {5}",
                         plan_.config.architecture, count_of(plan_.training->size(), "image"),
                         plan_.config.input.size, plan_.validation->size(),
                         plan_.sets.split_fraction ? " split off them" : "",
                         describe_ranks(world_)));
  }

  // In full precision, so that the score is that of the saved model.
  Metrics validate() {
    const auto measure = [this](const Batch& batch) {
      const at::Tensor logits = model_(batch.input());
      return std::map<std::string, at::Tensor>{
          {"val_loss", at::cross_entropy_loss(logits, batch.target())},
          {"val_accuracy", logits.argmax(1).eq(batch.target()).mean(at::kDouble)},
          {"labels", batch.target()},
          {"predictions", logits.argmax(1)}};
    };
    const auto score = [this](const State& all) {
      const auto column = [&](const char* name) -> std::span<const std::int64_t> {
        if (all.empty()) return {};
        return {all.at(name).const_data_ptr<std::int64_t>(),
                static_cast<std::size_t>(all.at(name).numel())};
      };
      confusion_ = Confusion(plan_.config.classes, column("labels"), column("predictions"));
      return Metrics{{"val_balanced_accuracy", confusion_.balanced_accuracy()}};
    };
    return evaluate(model_.module(), validation_, measure, {.score = score});
  }

  std::string metrics_line(const EpochReport& report) const {
    std::string line =
        fmt::format("val_loss={} val_accuracy={}", brief_number(report.metrics.at("val_loss")),
                    brief_number(report.metrics.at("val_accuracy")));
    if (!plan_.class_weights.empty())
      line += " val_balanced_accuracy=" + brief_number(report.metrics.at("val_balanced_accuracy"));
    return line;
  }

  void gather_skips() {
    run_.clear_progress();
    SkippedFiles own = plan_.training->skipped();
    own.merge(plan_.validation->skipped());
    skips_.gather(own);
  }

  // The files come before the checkpoint, so a run that is killed between them writes them again.
  void finish_epoch(const EpochReport& report) {
    gather_skips();
    const double loss = report.metrics.at("val_loss");
    const double accuracy = report.metrics.at("val_accuracy");
    on_rank_0(world_, [&] {
      if (std::isnan(accuracy)) throw Error("none of the validation images is usable");
      if (std::isnan(report.loss) && std::isfinite(loss) && settings_.amp != "fp16")
        throw Error("none of the training images is usable");
      // Files may have gone since the run started.
      if (skips_.count() > std::exchange(checked_skips_, skips_.count())) plan_.check_classes();
      if (std::isfinite(loss) && run_.is_kept(report)) save_results(report);
      run_.print_epoch(report, metrics_line(report));
      if (!std::isfinite(loss))
        throw Error("the loss has diverged in epoch {}; try a lower --lr", report.epoch);
    });
  }

  void save_results(const EpochReport& report) {
    constexpr std::size_t most_classes_in_matrix = 5000;
    weakest_ = confusion_.lowest_recalls(3);
    if (plan_.config.classes.size() <= most_classes_in_matrix)
      replace_file(plan_.out.path() / "confusion.csv", confusion_.to_csv(), Durability::on_disk);
    save_safetensors(state_of(model_.module()), plan_.out.path() / "model.safetensors");
    plan_.config.save(plan_.out);
    plan_.out.write("metrics.json",
                    {{"epoch", report.epoch},
                     {"epochs", settings_.epochs},
                     {"val_loss", report.metrics.at("val_loss")},
                     {"val_accuracy", report.metrics.at("val_accuracy")},
                     {"val_balanced_accuracy", report.metrics.at("val_balanced_accuracy")},
                     {"train_loss", number_to_json(report.loss)},
                     {"skipped", skips_.count()},
                     {"skipped_files", skips_.to_json()},
                     {"classes", confusion_.class_scores()}});
  }

  // Epochs after the one that is kept may have skipped more files.
  void update_skips() const {
    Json metrics = parse_json(read_whole_file(plan_.out.path() / "metrics.json").value_or(""));
    if (!metrics.is_object()) return;
    metrics.update({{"skipped", skips_.count()}, {"skipped_files", skips_.to_json()}});
    plan_.out.write("metrics.json", metrics);
  }

  const ImagePlan& plan_;
  const ImageSettings& settings_;
  World world_;
  DistributedDataParallel<ImageModel> model_;
  Loader training_;
  Loader validation_;
  TrainingRun run_;
  SkipLog skips_;
  std::size_t checked_skips_ = 0;
  at::Tensor class_weights_;
  Confusion confusion_;  // of the last validation
  std::string weakest_;  // of the model that is kept
};

}  // namespace

void train_images(ImageSettings settings) {
  const ImagePlan plan(std::move(settings));
  const RunIdentity identity = plan.identity();
  if (plan.settings.only_check) {
    plan.out.check(identity);
    return plan.check_classes();
  }
  const auto world = World::from_environment();
  check_same_on_all_ranks(world, dump_json(identity.shared_by_nodes()), "images or options");
  on_rank_0(world, [&] { plan.check_classes(); });
  // Nearly all batches have one shape, so trying cuDNN's kernels once pays.
  at::globalContext().setBenchmarkCuDNN(true);
  ImageRun(plan, identity, world).fit();
}

}  // namespace inspan
