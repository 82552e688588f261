#include "recipes/squad/squad_settings.h"

#include "base/error.h"
#include "base/text.h"
#include "recipes/common/option_parser.h"

namespace inspan {
namespace {

void add_fine_tuning_options(OptionParser& add, SquadSettings& to, std::string& bad_offsets) {
  constexpr RealRange share{"from 0 and below 1", [](double x) { return x >= 0 && x < 1; }};
  add.add_training_options();
  add.real("--lr", above_zero, to.lr, "The peak learning rate (default 3e-5)");
  add.real("--warmup", share, to.warmup, "The share of steps in which it rises (default 0.1)");
  add.real("--weight-decay", from_zero, to.weight_decay, "Default 0.01");
  add.real("--max-grad-norm", from_zero, to.max_grad_norm, "Default 1; 0 for no clipping");
  add.real("--dropout", share, to.dropout, "Default: that of the model");
  add.choice("--bad-offsets", "stop repair skip", bad_offsets,
             "For a training answer that is not at its offset (default stop)");
}

void add_answering_options(OptionParser& add, SquadSettings& to) {
  add.whole("--max-seq-length", 16, 1'000'000, to.max_seq_length,
            "The tokens in a window (default 384)");
  add.whole("--doc-stride", 0, 1'000'000, to.doc_stride,
            "Those that it shares with the next (default 128)");
  add.whole("--max-answer-length", 1, 1'000'000, to.spans.longest, "In tokens (default 30)");
  add.whole("--n-best", 1, 1000, to.spans.n_best, "The spans to list for a question (default 20)");
  add.choice("--no-answer", "auto allow never", to.no_answer,
             "Whether that is a prediction (default: as the files have it)");
  add.real("--null-threshold", {"such as -1.5", [](double) { return true; }}, to.null_threshold,
           "By how much no answer has to beat the best span (default 0)");
}

void check_squad_mode(const SquadSettings& settings) {
  if (!settings.score.empty()) {
    if (settings.predict_file.empty())
      throw UsageError("--score needs --predict-file, which has the right answers");
    if (!settings.train_file.empty() || !settings.model.empty() || !settings.out.empty())
      throw UsageError("--score only prints scores; drop --model, --train-file and --out");
  } else if (settings.train_file.empty() && settings.predict_file.empty()) {
    throw UsageError(
        "inspan train squad needs --train-file, --predict-file or both\n"
        "see inspan train squad --help");
  } else if (settings.model.empty() && !settings.train_file.empty()) {
    throw UsageError(
        "--model is needed: a folder, or a name such as google-bert/bert-base-uncased");
  }
  if (settings.null_threshold && settings.no_answer == "never")
    throw UsageError("--null-threshold has no use with --no-answer never");
}

}  // namespace

std::optional<SquadSettings> parse_squad_settings(int argc, const char* const* argv) {
  SquadSettings settings{{.epochs = 2, .batch_size = 24, .accumulate = std::nullopt}};
  OptionParser parser(
      "squad",
      {.summary = "Fine-tune BERT or DistilBERT to answer questions about a text",
       .usage = "inspan train squad --model MODEL [--train-file F] [--predict-file F] --out OUT\n"
                "inspan train squad --predict-file F --score PREDICTIONS",
       .notes = "The files are SQuAD 1.1 or 2.0, in the official form or as JSON Lines.",
       .example = "inspan train squad -g 2 --model google-bert/bert-base-uncased \\\n"
                  "    --train-file train-v2.0.json --predict-file dev-v2.0.json --out model"},
      settings);
  std::string bad_offsets = "stop";
  parser.text("--model", "DIR_OR_HUB_NAME", settings.model, "To only predict, default: OUT");
  parser.text("--train-file", "F", settings.train_file, "Without it, only predict");
  parser.text("--predict-file", "F", settings.predict_file, "Answered after each epoch");
  parser.text("--score", "PREDICTIONS", settings.score, "Only score these, and print the JSON");
  add_fine_tuning_options(parser, settings, bad_offsets);
  parser.app().add_flag("--tf32", settings.tf32, "Multiply float32 matrices in TF32 on GPUs");
  add_answering_options(parser, settings);
  parser.whole("--log-steps", 0, 1'000'000'000, settings.log_steps, "Print the loss this often");
  parser.add_running_options();
  const auto words = parser.parse(argc, argv);
  if (!words) return std::nullopt;

  if (!words->empty())
    throw UsageError("{} needs an option before it, such as --train-file", words->front());
  check_squad_mode(settings);
  const auto for_answering =
      parser.given("--max-answer-length --n-best --no-answer --null-threshold");
  if (!for_answering.empty() && (!settings.score.empty() || settings.predict_file.empty())) {
    throw UsageError("{} acts when a model answers --predict-file, which this run does not do",
                     for_answering.front());
  }
  if (bad_offsets != "stop")
    settings.bad_offsets = bad_offsets == "skip" ? BadOffsets::skip : BadOffsets::repair;
  settings.for_training = parser.given(
      "--epochs --lr --warmup --weight-decay --max-grad-norm --dropout --bad-offsets --log-steps "
      "--patience --keep");
  return settings;
}

}  // namespace inspan
