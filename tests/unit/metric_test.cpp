
#include "base/numbers.h"
#include "support.h"
#include "tuning/metrics/printed_metrics.h"

namespace inspan {
namespace {

using testing::Pair;

PrintedMetrics read(const std::string& metric, const std::string& output,
                    const std::optional<std::string>& regex = std::nullopt) {
  MetricSpec spec{.name = metric};
  if (regex) spec.regex.emplace(*regex);
  PrintedMetrics reader(spec);
  reader.feed(output);
  reader.finish();
  return reader;
}

// The result, or why there is none.
std::string outcome(const PrintedMetrics& reader) {
  return reader.problem().value_or(brief_number(reader.last().value_or(CurvePoint()).value));
}

std::string curve_of(const std::string& output) {
  std::string text;
  for (const auto& reading : read("loss", output).take_readings()) {
    const auto& [step, value] = reading.point;
    text += (text.empty() ? "" : " ") + std::to_string(step) + ":" + brief_number(value);
  }
  return text;
}

TEST(PrintedMetrics, ReadsTheFormsThatPeoplePrint) {
  for (const char* line : {
           "val_loss=0.31",
           "Val Loss: 0.31",
           "val/loss = .31",
           "VAL-LOSS:\t3.1e-1\r\n",
           "step 100: train loss 1.20, val loss 0.31",
           "The final val loss is 0.31.",
           "loss=0.9 val_loss=0.31 best_val_loss=0.2",
           "val_loss=0.31,lr=0.1",
           "Train Loss: 0.9 | Val Loss: 0.31 | Best Val Loss: 0.2",
           R"({"epoch": 3, "loss": 0.9, "val_loss": 0.31})",
           R"({"train": {"loss": 0.9}, "val": {"loss": 0.31}})",
           R"({"metrics":{"val_loss":0.31},"ok":true})",
           "{'val_loss': np.float64(0.31), 'lr': 1e-05}",
           "{'val_loss': '0.31'}",
           "val_loss: tensor(0.3100, device='cuda:0')",
           "val_loss=tensor([0.31], grad_fn=<MeanBackward0>)",
           "\x1b[32mval_loss\x1b[0m: \x1b[1m0.31\x1b[0m",
           "\r 50%|█ | 5/10 [00:01<00:01, val_loss=0.9]\r100%|██| [4.2it/s, val_loss=0.31]",
           "10/10 ━━━━━━ 1s 20ms/step - loss: 0.9 - val_loss: 0.31",
           "2026-01-31 12:00:01,123 INFO __main__: val_loss=0.31 (12s)",
           "[val] loss=0.31",
           "Loss (val): 0.31",
           "│ val_loss │ 0.31 │",
           "📉 val_loss: 0.31 ± 0.02",
           "\rloss=0.5val_loss=0.31",
           "val_loss=0.31\nsaved epoch=3-val_loss=0.25.ckpt\nval_loss improved from 0.5 to 0.4",
           "val_loss=0.31\nRestoring from ckpt/epoch=0-val_loss=0.52-val_acc=0.80.ckpt",
           "val_loss=0.31\nt.py:3: UserWarning: sizes differ\n  val_loss = 0.5 * mse(a, b)",
           "Train Epoch: 1 Loss: 0.9\nVal Epoch: 1 Loss: 0.31\nTest Epoch: 1 Loss: 0.7",
           R"({"loss": 0.31, "split": "val"})",
           "Val set: Average loss: 0.3100",
           "val_loss: <tf.Tensor: shape=(), dtype=float32, numpy=0.31>",
           "val_loss: 0.31Saving model",
           "\xff\xfe binary \x01\nval_loss=0.31",
       }) {
    EXPECT_EQ(outcome(read("val_loss", line)), "0.31") << line;
  }
}

TEST(PrintedMetrics, ReadsOtherNamesAndValues) {
  EXPECT_EQ(outcome(read("loss", "Epoch [1/2], Loss: 0.3100")), "0.31");
  EXPECT_EQ(outcome(read("loss", "INFO finished epoch loss=3e-4")), "0.0003");
  EXPECT_EQ(outcome(read("loss", "loss: 1,234.5")), "1234.5");
  EXPECT_EQ(outcome(read("loss", "loss 0.5\nloss 0 acc 1")), "0");
  EXPECT_EQ(outcome(read("loss", "loss=-inf")), "-inf");
  EXPECT_EQ(outcome(read("accuracy", "Accuracy: 91.2%")), "91.2");
  EXPECT_EQ(outcome(read("accuracy", "Accuracy (%): 91.2")), "91.2");
  EXPECT_EQ(outcome(read("Acc@1", " * Acc@1 76.1 Acc@5 92.9")), "76.1");
  EXPECT_EQ(outcome(read("Test Accuracy", "test_accuracy=1")), "1");
  EXPECT_EQ(outcome(read("정확도", "정확도: 0.9")), "0.9");
}

TEST(PrintedMetrics, ValLossIsNotLossAndTheNamesSeenAreListed) {
  EXPECT_EQ(
      outcome(read("loss", "val_loss=1\nVal Loss: 2\nStyle Loss: 3 train/loss=4\nloaded 5 files")),
      "loss was never printed; names seen: val_loss, style_loss, train_loss");
  EXPECT_EQ(outcome(read("loss", "loss=1 val_loss=2 loss_scale=3")), "1");
}

TEST(PrintedMetrics, OnlyALastNanFailsTheTrial) {
  for (const char* line :
       {"loss=nan", "loss: NaN", R"({"loss": NaN})", "loss=tensor(nan)", "loss=-nan"}) {
    EXPECT_EQ(outcome(read("loss", std::string("loss=1\n") + line)), "loss is nan") << line;
  }
  EXPECT_EQ(outcome(read("loss", "loss=nan\nloss=1")), "1");
}

TEST(PrintedMetrics, SaysSoRatherThanGuess) {
  for (const char* line : {"loss=0.3 loss=0.4", "loss: 0,31", "loss: 1,234", "loss: 90/100",
                           "Loss 0.31 (0.45)", "loss=[0.1, 0.2]", "loss: 0.5 -> 0.3", "loss=1.2k",
                           "train: loss=0.5\nval: loss=0.3", "Val Epoch: 1 Loss: 0.3"}) {
    const auto text = outcome(read("loss", std::string("loss=1\n") + line));
    EXPECT_THAT(text, HasSubstr("loss is ambiguous")) << line;
    EXPECT_THAT(text, HasSubstr("--metric-regex"));
  }
}

TEST(PrintedMetrics, AWordBeforeTheNameMayMakeItAnotherMetric) {
  EXPECT_THAT(outcome(read("loss", "recon loss=0.3\nkl loss=7")),
              HasSubstr("as recon_loss and as kl_loss"));
  EXPECT_EQ(outcome(read("kl_loss", "recon loss=0.3\nkl loss=7\nrecon loss=0.2")), "7");
  EXPECT_EQ(outcome(read("accuracy", "accuracy: 0.3\nTop 5 accuracy: 0.9")), "0.3");
  EXPECT_EQ(outcome(read("loss", "INFO train.py loss: 0.3")), "0.3");
}

TEST(PrintedMetrics, ALineThatIsSkippedIsKeptForAWarning) {
  for (const char* line : {"EMA val_loss=0.2", R"({"val_loss": null})"}) {
    const auto reader = read("val_loss", std::string("val_loss=0.3\n") + line);
    EXPECT_EQ(outcome(reader), "0.3");
    EXPECT_THAT(reader.ambiguity(), HasSubstr(line));
  }
}

TEST(PrintedMetrics, ARegexPicksTheValueAndTheStep) {
  const auto reader = read("acc", "it 7: 9900/10000 (99.0%)", R"(it (?P<step>\d+):.*\((\S+)%\))");
  EXPECT_EQ(outcome(reader), "99");
  EXPECT_EQ(reader.last().value().step, 7);
  EXPECT_THAT(outcome(read("acc", "acc=1", "x(.)")), HasSubstr("no line"));
  EXPECT_THAT(error_from([] { MetricRegex("a("); }), HasSubstr("not valid"));
  EXPECT_THAT(error_from([] { MetricRegex("a"); }), HasSubstr("needs a group"));
}

TEST(PrintedMetrics, TheCurveGoesByStepThenEpochThenCount) {
  EXPECT_EQ(curve_of("epoch=1 step=10 loss=5\nepoch=1 step=20 loss=4"), "10:5 20:4");
  EXPECT_EQ(curve_of("Epoch [1/2], Loss: 5\nEpoch [2/2], Loss: 4\nFinal loss: 3"), "1:5 2:4 3:3");
  EXPECT_EQ(curve_of("loss=5\nloss=5\nloss=4"), "0:5 1:5 2:4");
  EXPECT_EQ(curve_of("{'loss': 5, 'epoch': 0.5}\n{'loss': 4, 'epoch': 1.0}"), "0:5 1:4");
}

TEST(PrintedMetrics, StepsThatStartAgainEachEpochRunOn) {
  EXPECT_EQ(curve_of("Epoch [1/2], Step [100/200], Loss: 5\nEpoch [1/2], Step [200/200], Loss: 4\n"
                     "Epoch [2/2], Step [100/200], Loss: 3\nEpoch [2/2], Step [200/200], Loss: 2"),
            "100:5 200:4 300:3 400:2");
}

TEST(PrintedMetrics, RedrawsOfAProgressBarAreNotNewValues) {
  EXPECT_EQ(curve_of("\r1% loss=5\r2% loss=5\r3% loss=4\n"), "0:5 1:4");
  EXPECT_EQ(curve_of("\rEpoch 1: loss=5\rEpoch 1: loss=4\rEpoch 2: loss=3\n"), "1:4 2:3");
}

TEST(PrintedMetrics, KeepsTheLastValuesPrintedBesideTheMetric) {
  EXPECT_THAT(read("loss",
                   "seed=1\nepoch=1 loss=5 acc=0.1\nepoch=2 loss=tensor(4., device='cuda:0') "
                   "acc=0.2 Val Acc: 30%")
                  .others(),
              ElementsAre(Pair("acc", 0.2), Pair("val_acc", 30)));
}

RC_GTEST_PROP(PrintedMetrics, HowTheOutputIsCutIntoPiecesDoesNotMatter, ()) {
  const Words pieces{"loss", "Val ", "=", ": ",      " ",    "0.5",    "7",  ",",  "(",
                     ")",    "{",    "}", "'",       "[",    "/",      "\r", "\n", "step",
                     "nan",  "e",    "-", "\x1b[1m", "\xe2", "tensor", "%",  "."};
  std::string output;
  for (const auto& piece : *rc::gen::container<Words>(rc::gen::elementOf(pieces))) output += piece;
  PrintedMetrics reader({.name = "loss"});
  for (const char& byte : output) reader.feed({&byte, 1});
  reader.finish();
  RC_ASSERT(outcome(reader) == outcome(read("loss", output)));
}

}  // namespace
}  // namespace inspan
