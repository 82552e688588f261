#include <fmt/format.h>

#include "printed_text.h"
#include "support.h"

namespace inspan {
namespace {

using testing::Pair;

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
    EXPECT_EQ(outcome(read_printed("val_loss", line)), "0.31") << line;
  }
}

TEST(PrintedMetrics, ReadsOtherNamesAndValues) {
  EXPECT_EQ(outcome(read_printed("loss", "Epoch [1/2], Loss: 0.3100")), "0.31");
  EXPECT_EQ(outcome(read_printed("loss", "INFO finished epoch loss=3e-4")), "0.0003");
  EXPECT_EQ(outcome(read_printed("loss", "loss: 1,234.5")), "1234.5");
  EXPECT_EQ(outcome(read_printed("loss", "loss 0.5\nloss 0 acc 1")), "0");
  EXPECT_EQ(outcome(read_printed("loss", "loss=-inf")), "-inf");
  EXPECT_EQ(outcome(read_printed("accuracy", "Accuracy: 91.2%")), "91.2");
  EXPECT_EQ(outcome(read_printed("accuracy", "Accuracy (%): 91.2")), "91.2");
  EXPECT_EQ(outcome(read_printed("Acc@1", " * Acc@1 76.1 Acc@5 92.9")), "76.1");
  EXPECT_EQ(outcome(read_printed("Test Accuracy", "test_accuracy=1")), "1");
  EXPECT_EQ(outcome(read_printed("정확도", "정확도: 0.9")), "0.9");
}

TEST(PrintedMetrics, ValLossIsNotLossAndTheNamesSeenAreListed) {
  EXPECT_EQ(outcome(read_printed(
                "loss", "val_loss=1\nVal Loss: 2\nStyle Loss: 3 train/loss=4\nloaded 5 files")),
            "loss was never printed; names seen: val_loss, style_loss, train_loss");
  EXPECT_EQ(outcome(read_printed("loss", "loss=1 val_loss=2 loss_scale=3")), "1");
}

TEST(PrintedMetrics, OnlyALastNanFailsTheTrial) {
  for (const char* line :
       {"loss=nan", "loss: NaN", R"({"loss": NaN})", "loss=tensor(nan)", "loss=-nan"}) {
    EXPECT_EQ(outcome(read_printed("loss", std::string("loss=1\n") + line)), "loss is nan") << line;
  }
  EXPECT_EQ(outcome(read_printed("loss", "loss=nan\nloss=1")), "1");
}

TEST(PrintedMetrics, SaysSoRatherThanGuess) {
  for (const char* line : {"loss=0.3 loss=0.4", "loss: 0,31", "loss: 1,234", "loss: 90/100",
                           "Loss 0.31 (0.45)", "loss=[0.1, 0.2]", "loss: 0.5 -> 0.3", "loss=1.2k",
                           "train: loss=0.5\nval: loss=0.3", "Val Epoch: 1 Loss: 0.3"}) {
    const auto text = outcome(read_printed("loss", std::string("loss=1\n") + line));
    EXPECT_THAT(text, HasSubstr("loss is ambiguous")) << line;
    EXPECT_THAT(text, HasSubstr("--metric-regex"));
  }
}

TEST(PrintedMetrics, AWordBeforeTheNameMayMakeItAnotherMetric) {
  EXPECT_THAT(outcome(read_printed("loss", "recon loss=0.3\nkl loss=7")),
              HasSubstr("as recon_loss and as kl_loss"));
  EXPECT_EQ(outcome(read_printed("kl_loss", "recon loss=0.3\nkl loss=7\nrecon loss=0.2")), "7");
  EXPECT_EQ(outcome(read_printed("accuracy", "accuracy: 0.3\nTop 5 accuracy: 0.9")), "0.3");
  EXPECT_EQ(outcome(read_printed("loss", "INFO train.py loss: 0.3")), "0.3");
}

TEST(PrintedMetrics, ALineThatIsSkippedIsKeptForAWarning) {
  for (const char* line : {"EMA val_loss=0.2", R"({"val_loss": null})"}) {
    const auto reader = read_printed("val_loss", std::string("val_loss=0.3\n") + line);
    EXPECT_EQ(outcome(reader), "0.3");
    EXPECT_THAT(reader.ambiguity(), HasSubstr(line));
  }
}

TEST(PrintedMetrics, ARegexPicksTheValueAndTheStep) {
  const auto reader =
      read_printed("acc", "it 7: 9900/10000 (99.0%)", R"(it (?P<step>\d+):.*\((\S+)%\))");
  EXPECT_EQ(outcome(reader), "99");
  EXPECT_EQ(reader.last().value().step, 7);
  EXPECT_THAT(outcome(read_printed("acc", "acc=1", "x(.)")), HasSubstr("no line"));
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
  EXPECT_THAT(
      read_printed("loss",
                   "seed=1\nepoch=1 loss=5 acc=0.1\nepoch=2 loss=tensor(4., device='cuda:0') "
                   "acc=0.2 Val Acc: 30%")
          .others(),
      ElementsAre(Pair("acc", 0.2), Pair("val_acc", 30)));
}

TEST(PrintedMetrics, ASplitAtTheStartOfALineBelongsToEveryValueOnIt) {
  const std::string log = "train Loss: 0.3 Acc: 0.92\nval Loss: 0.4 Acc: 0.72\n";
  EXPECT_EQ(result_of("val_acc", log), "0.72");
  EXPECT_EQ(result_of("train_acc", log), "0.92");
  EXPECT_THAT(result_of("acc", log), HasSubstr("both as train_acc and as val_acc"));
  for (const char* line : {"12:00:01 INFO Epoch 3/9 | Val loss 0.4, acc 0.72",
                           "Train Loss: 0.3 | Acc: 0.92 | Val Loss: 0.4 | Acc: 0.72",
                           "Train:\n  acc: 0.92\nVal results:\n  loss: 0.4\n  acc: 0.72\nacc: 1"}) {
    EXPECT_EQ(result_of("val_acc", line), "0.72") << line;
  }
  EXPECT_THAT(result_of("train_acc", "Train Loss: 0.3 val_loss: 0.4 acc: 0.7"), HasSubstr("never"));
}

TEST(PrintedMetrics, ADictThatSpansLinesKeepsItsNesting) {
  for (const char* log : {
           "{\n  \"validation\": {\n    \"loss\": 0.9\n  },\n  \"train\": {\n    \"loss\": 0.1\n  "
           "}\n}",
           "Results: {\r\n\t\"validation\": {\r\n\t\t\"loss\": 0.9},\r\n\t\"train\": {\"loss\": "
           "0.1}\r\n}",
           "{'train': {'acc': 1,\n           'loss': 0.1},\n 'validation': {'acc': 1,\n   'loss': "
           "0.9}}",
           "{\n \"validation\": [\n  {\n   \"loss\": 0.9\n  }\n ],\n \"train\": [{\"loss\": "
           "0.1}]\n}",
           R"({"validation": {"metrics": {"loss": 0.9}}, "train": {"metrics": {"loss": 0.1}}})",
       }) {
    EXPECT_EQ(result_of("validation_loss", log), "0.9") << log;
    EXPECT_THAT(result_of("loss", log), HasSubstr("loss is ambiguous")) << log;
  }
  EXPECT_EQ(curve_of("{\n  \"loss\": 5,\n  \"step\": 10\n}\n{\n  \"loss\": 4,\n  \"step\": 20\n}"),
            "10:5 20:4");
  EXPECT_EQ(curve_of("an open brace {\nloss=5\nloss=4"), "0:5 1:4");
}

TEST(PrintedMetrics, ABarThatIsCutInsideANumberGivesNoValue) {
  const std::string bar =
      "loss=5\n\rEpoch 9: 100%|#| 50/50 [00:04<00:00, 12.50it/s, acc=0.9, loss=";
  for (const char* end : {"1.2", "1.", "1.23e", "1.23e-", "", "1.2  "})
    EXPECT_THAT(result_of("loss", bar + end), HasSubstr("is cut off")) << end;
  EXPECT_THAT(result_of("loss", "━━━ 5/5 loss: 1.2…"), HasSubstr("is cut off"));
  EXPECT_EQ(result_of("loss", bar + "1.23e-5]"), "1.23e-05");
  EXPECT_EQ(result_of("loss", bar + "1.2, lr=0.0"), "1.2");
  EXPECT_EQ(result_of("acc", bar + "1.2"), "0.9");
}

TEST(PrintedMetrics, OtherProjectsFormsAreReadOrRefused) {
  EXPECT_EQ(result_of("val_acc", "val:\n  acc: 0.8\n  class 0:\n    acc: 0.2\n"), "0.8");
  EXPECT_EQ(result_of("valid_1_l2", "[20]\ttraining's l2: 0.1\tvalid_1's l2: 0.35"), "0.35");
  for (const std::string end : {"loss: 1.2", "loss 1.2"}) {
    EXPECT_THAT(result_of("loss", "\r100%|#| 50/50 [00:04<00:00, 12.5it/s, acc=0.9, " + end),
                testing::Ne("1.2"));
  }
}

TEST(PrintedMetrics, TheLastDigitsOfABarDoNotJoinTheNextName) {
  for (const char* line : {"\r100%|##| 50/50val_loss=0.31", "\rbatch 50val_loss: 0.31",
                           "\rloss=0.5val loss=0.31", "\r50/50Val Loss: 0.31"}) {
    EXPECT_EQ(result_of("val_loss", line), "0.31") << line;
  }
  EXPECT_EQ(result_of("loss", "\rloss=0.5val loss=0.31"), "0.5");
  EXPECT_EQ(result_of("accuracy", "\r50/50accuracy: 0.9"), "0.9");
  EXPECT_EQ(result_of("mean_iou", "\rstep 50mean_iou=0.9"), "0.9");
  EXPECT_EQ(result_of("3d_iou", "3d_iou=0.9 2d_iou=0.5"), "0.9");
}

TEST(PrintedMetrics, AnEpochThatRepeatsAValueIsStillAPoint) {
  const auto thrice = [](const std::string& epoch) { return curve_of(epoch + epoch + epoch); };
  EXPECT_EQ(thrice("\r1/6\r6/6 - loss: 5\n"), "0:5 1:5 2:5");
  EXPECT_EQ(thrice("\rloss: 5\r\n"), "0:5 1:5 2:5");
  EXPECT_EQ(thrice("\r0%| |\r100%|#| loss=5\r100%|#| loss=5\r      \r"), "0:5 1:5 2:5");
  EXPECT_EQ(curve_of("\rEpoch 0: loss=5\rEpoch 1: loss=5\rEpoch 1: loss=4\rEpoch 2: loss=4"
                     "\rEpoch 3: loss=4\rEpoch 3: loss=4\n"),
            "0:5 1:4 2:4 3:4");
  // Under a nested bar, and above a message, it is still the same bar.
  EXPECT_EQ(thrice("\router loss=5\n\rinner 1/2\x1b[A\n\rinner 2/2\x1b[A"), "0:5");
  EXPECT_EQ(thrice("\rbar loss=5\r          \rsaved\n"), "0:5");
}

TEST(PrintedMetrics, ANumberOrARemarkAfterANameMakesItAnother) {
  const std::string line = "Epoch(val) [4][9/9]  coco/AP: 0.42  coco/AP .5: 0.85  coco/AP (M): 0.3";
  EXPECT_EQ(result_of("coco/AP", line), "0.42");
  EXPECT_EQ(result_of("coco/AP .5", line), "0.85");
  EXPECT_EQ(result_of("coco/AP (M)", line), "0.3");
  EXPECT_THAT(result_of("loss", "loss (recon): 0.3\nloss (kl): 7"), HasSubstr("ambiguous"));
}

TEST(PrintedMetrics, AMeterGivesItsAverageAtTheEndOfAnEvaluation) {
  const std::string pass =
      "Test: [0/9] Acc@1 50.0 (50.0)\nTest: [8/9] Acc@1 60.0 (70.0)\n"
      "Test: [9/9] Acc@1 62.5 (71.3)\n";
  const std::string training = "Epoch: [0][10/90] Acc@1 90.0 (80.0)\n";
  EXPECT_EQ(curve_of(training + pass + training + pass, "Acc@1"), "0:71.3 1:71.3");
  const std::string with_result = training + pass + " * Acc@1 71.301\n";
  EXPECT_EQ(curve_of(with_result + with_result, "Acc@1"), "0:71.301 1:71.301");
  EXPECT_EQ(result_of("Acc@1", with_result + with_result), "71.301");
  for (const char* line : {"Test: [4/9] Acc@1 62.5 (71.3)", "Test Epoch [9/9] Acc@1 62.5 (0.4)"})
    EXPECT_THAT(result_of("Acc@1", line), HasSubstr("ambiguous")) << line;
}

TEST(PrintedMetrics, TheNamesSeenOutlastALongListOfSettings) {
  std::string log;
  for (int i = 0; i < 100; ++i) log += fmt::format("setting_{}=1\n", i);
  EXPECT_THAT(result_of("val_loss", log + "valid_loss=0.3"), HasSubstr("valid_loss"));
}

RC_GTEST_PROP(PrintedMetrics, HowTheOutputIsCutIntoPiecesDoesNotMatter, ()) {
  const Words pieces{"loss", "Val ",   "=", ": ", " ",  "0.5", "7",    ",",     "(", ")", "{",
                     "}",    "'",      "[", "/",  "\r", "\n",  "step", "nan",   "e", "-", "\x1b[1m",
                     "\xe2", "tensor", "%", ".",  "|",  "  ",  "\t",   "\x1b[A"};
  std::string output;
  for (const auto& piece : *rc::gen::container<Words>(rc::gen::elementOf(pieces))) output += piece;
  PrintedMetrics reader({.name = "loss"});
  for (const char& byte : output) reader.feed({&byte, 1});
  reader.finish();
  RC_ASSERT(outcome(reader) == outcome(read_printed("loss", output)));
}

}  // namespace
}  // namespace inspan
