#include "recipes/squad/squad_plan.h"

#include <ATen/Context.h>

#include "base/launch_variables.h"
#include "base/messages.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "squad/predictions.h"

namespace inspan {
namespace {

// Under mpirun or srun there is no check before the ranks.
bool speaks_first(const SquadSettings& settings) {
  return settings.only_check || process_variable("INSPAN_JOB").empty();
}

Pretrained find_pretrained(const SquadSettings& settings, const RunFolder& out) {
  if (settings.model.empty() && !out.has("config.json")) {
    throw UsageError("--model is needed, since {} has no model", out.path().string());
  }
  return {settings.model.empty() ? out.path().string() : settings.model,
          speaks_first(settings) ? Downloads::needed : Downloads::none};
}

WindowOptions window_options(const SquadSettings& settings, const Pretrained& pretrained) {
  const std::int64_t most = pretrained.config().positions;
  const WindowOptions usual =
      settings.train_file.empty() ? pretrained.trained_with().windowing : WindowOptions();
  const std::int64_t length =
      settings.max_seq_length.value_or(std::max<std::int64_t>(std::min(most, usual.length), 16));
  if (length > most) {
    throw UsageError("--max-seq-length is {}, but {} takes at most {} tokens", length,
                     pretrained.source(), most);
  }
  return {.length = length, .overlap = settings.doc_stride.value_or(usual.overlap)};
}

void warn_of_cuts(const WindowDataset& data, bool is_trained_on, const Notify& warn) {
  const std::string file = data.set().file.string();
  if (const auto count = data.windows().shortened_questions(); count > 0)
    warn(fmt::format("{}: cut the end off {}", file, count_of(count, "long question")));
  if (const auto count = data.windows().lost_answers(); count > 0 && is_trained_on) {
    warn(fmt::format(
        "{}: for {}, no window holds the whole answer, so it is learnt as having none; raise "
        "--doc-stride or --max-seq-length",
        file, count_of(count, "question")));
  }
}

}  // namespace

SquadPlan::SquadPlan(SquadSettings given)
    : settings(std::move(given)),
      out(settings.out),
      pretrained(find_pretrained(settings, out)),
      windowing(window_options(settings, pretrained)) {
  const Notify warn = speaks_first(settings) ? print_warning : [](const std::string&) {};
  const auto read = [&](const std::string& file, bool is_trained_on) {
    QuestionSet set = read_questions(file, is_trained_on ? Offsets::needed : Offsets::optional);
    if (is_trained_on) set.require_labels("training");
    settle_faults(set, is_trained_on ? settings.bad_offsets : BadOffsets::warn, warn);
    if (is_trained_on && !set.has_answerable())
      throw UsageError("{}: no question has an answer, so there is nothing to learn", file);
    auto data = std::make_shared<WindowDataset>(std::move(set), pretrained.tokenizer(), windowing);
    warn_of_cuts(*data, is_trained_on, warn);
    return data;
  };
  if (!settings.train_file.empty()) training = read(settings.train_file, true);
  if (!settings.predict_file.empty()) asked = read(settings.predict_file, false);
  if (asked) out.check_apart(asked->set().file, prediction_files());
  if (training && (settings.patience > 0 || out.keep_for(settings) == "best")) {
    const char* option = settings.patience > 0 ? "--patience" : "--keep best";
    if (!asked)
      throw UsageError("{} compares epochs by their F1, so it needs --predict-file", option);
    asked->set().require_labels(option);
  }

  at::manual_seed(settings.seed);
  model = pretrained.load_model(settings.dropout);
  if (!model->unused().empty()) {
    warn(fmt::format("{} has {} that its config.json has no place for, such as {}",
                     pretrained.source(), count_of(model->unused().size(), "tensor"),
                     model->unused().front()));
  }
  if (training) return;
  if (model->has_new_head()) {
    throw UsageError("{} has not been trained to answer questions; pass --train-file",
                     pretrained.source());
  }
  if (!settings.for_training.empty())
    warn(fmt::format("without --train-file, {} has no use", join(settings.for_training, ", ")));
}

std::optional<double> SquadPlan::null_threshold() const {
  const QuestionSet& set = asked->set();
  const bool has_learnt_it =
      training ? training->set().has_unanswerable : pretrained.trained_with().has_unanswerable;
  const bool is_likely = set.has_unanswerable || (!set.is_labelled && has_learnt_it);
  if (settings.no_answer == "allow" || (settings.no_answer == "auto" && is_likely))
    return settings.null_threshold.value_or(0);
  return settings.null_threshold;
}

RunIdentity SquadPlan::identity() const {
  std::vector<std::string> results = prediction_files();
  results.insert(results.begin(), {"model.safetensors", "config.json", "vocab.txt",
                                   "tokenizer_config.json", "tokenizer.json"});
  return {.recipe = "squad",
          .options = {{"--model", identity_of_weights(pretrained.source())},
                      {"--model's config and tokenizer", pretrained.fingerprint()},
                      {"--epochs", settings.epochs},
                      {"--batch-size", settings.batch_size},
                      {"--lr", settings.lr},
                      {"--warmup", settings.warmup},
                      {"--weight-decay", settings.weight_decay},
                      {"--max-grad-norm", settings.max_grad_norm},
                      {"--dropout", or_null(settings.dropout)},
                      {"--max-seq-length", windowing.length},
                      {"--doc-stride", windowing.overlap},
                      {"--amp", settings.amp},
                      {"--seed", settings.seed},
                      {"--keep", out.keep_for(settings)}},
          .samples = std::ssize(training->set().questions),
          .samples_hash = training->set().fingerprint(),
          .words = {.sample = "question",
                    .hash = "content_hash",
                    .change = "the training questions are others, or have other answers",
                    .start_option = "--model"},
          .results = results,
          .scoring_hash =
              asked ? stable_hash(dump_json({asked->set().fingerprint(), settings.spans.longest,
                                             or_null(null_threshold())}))
                    : "",
          .scoring_subject = "the predict file or the options for answering have"};
}

void SquadPlan::check_same(const World& world) const {
  const Json shared{
      pretrained.fingerprint(),
      windowing.length,
      windowing.overlap,
      settings.batch_size,
      settings.amp,
      settings.spans.n_best,
      settings.spans.longest,
      settings.log_steps,
      asked ? asked->set().fingerprint() : "",
      training ? identity().shared_by_nodes() : Json(identity_of_weights(pretrained.source()))};
  check_same_on_all_ranks(world, dump_json(shared), "models, files or options");
}

}  // namespace inspan
