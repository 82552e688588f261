#include <fmt/format.h>

#include "printed_text.h"
#include "support.h"

namespace inspan {
namespace {

TEST(PrintedTables, ReadsColumnsWithAnyBorders) {
  for (const char* table : {
           "epoch  train_loss  valid_loss  time\n1  0.9  0.5  00:03\n2  0.81  0.31  00:03",
           "epoch train_loss valid_loss\n1 0.9 0.5\n2 0.81 0.31",
           "Epoch\tTrain Loss\tValid Loss\n1\t0.9\t0.5\n2\tNo log\t0.31",
           "epoch,train_loss,valid_loss\r\n1,0.9,0.5\r\n2,0.81,0.31\r\n",
           "['epoch', 'valid_loss', 'time']\n[1, 0.5, '00:03']\n[2, 0.31, '00:03']",
           "| Epoch | Valid Loss |\n|---:|:--:|\n| 1 | 0.5 |\n| 2 | 0.31 ± 0.02 |",
           "+---+---+\n| epoch | valid/loss |\n+---+---+\n|1|0.5|\n+---+---+\n|2|0.31|\n+---+",
           "┏━━┳━━┓\n┃ Epoch ┃ Valid Loss ┃\n┡━━╇━━┩\n│ 1 │ 0.5 │\n│ 2 │ 0.31 │\n└──┴──┘",
           "        | train_loss | valid_loss\nEpoch 1 | 0.9 | 0.5\nEpoch 2 | 0.81 | 0.31",
           "12:00 INFO | epoch | valid_loss |\n12:01 INFO | 1 | 0.5 |\n12:02 INFO | 2 | 0.31 |",
           "Epoch  Valid Loss\n-----  ----------\n    1  \x1b[36m0.5\x1b[0m\n    2  0.31  <- best",
           "  epoch    cp    valid_loss\n      1     +          0.5\n      2                0.31",
           "   epoch  valid_loss\n0      1        0.50\n1      2        0.31",
       }) {
    EXPECT_EQ(curve_of(table, "valid_loss"), "1:0.5 2:0.31") << table;
  }
}

TEST(PrintedTables, AHeaderHoldsThroughWhatComesBetweenItsRows) {
  for (const char* between :
       {"Saving best model\n", "\r 50%|##  | 5/10 [00:01<00:01]\r      \r", "50 0 1\n2 40 3\n",
        "[0.1 0.2 0.3]\n", "a.py:3: UserWarning: x\n  warn(x)\n", "lr=0.1\n"}) {
    const auto table =
        fmt::format("epoch  loss  valid_loss\n1  0.9  0.5\n{0}2  0.8  0.31\n{0}", between);
    EXPECT_EQ(curve_of(table, "valid_loss"), "1:0.5 2:0.31") << between;
  }
  EXPECT_EQ(result_of("valid_loss", "epoch  valid_loss\nA warning: no GPU\n1  0.31"), "0.31");
  EXPECT_EQ(curve_of("epoch train_loss\n1 0.9\nepoch loss\n1 0.5\nepoch train_loss\n2 0.8"),
            "1:0.5");
}

TEST(PrintedTables, LaterLinesOfNumbersAreNoRows) {
  const std::string table = "epoch  train_loss  val_loss\n1  0.5  0.4\n2  0.4  0.3\n";
  for (const char* rest : {"Confusion:\n0.90 0.05 0.05\n", "elapsed 12.5 13.1\n",
                           "     0     1     2\n0  0.9  0.05  0.05\n1  0.1  0.80  0.10\n"})
    EXPECT_EQ(result_of("val_loss", table + rest), "0.3") << rest;
}

TEST(PrintedTables, NumberedClassesAndFoldsAreNoCurve) {
  const std::string table = "class  IoU  Dice\n0  0.9  0.95\n1  0.5  0.6\n";
  EXPECT_THAT(result_of("IoU", table), HasSubstr("ambiguous"));
  EXPECT_EQ(result_of("class_0_IoU", table), "0.9");
}

TEST(PrintedTables, ReadsATableThatALoggerPrints) {
  const std::string time = "2024-01-01 10:00:01,123 INFO ";
  EXPECT_EQ(curve_of(time + "epoch  loss  val_loss\n" + time + "1  0.5  0.4\n", "val_loss"),
            "1:0.4");
}

TEST(PrintedTables, ReadsRows) {
  const std::string agent =
      "-----------------------------\n| eval/          |      |\n|    mean_reward | 90   |\n"
      "| rollout/       |      |\n|    ep_rew_mean | 88.2 |\n-----------------------------\n";
  EXPECT_EQ(result_of("ep_rew_mean", agent), "88.2");
  EXPECT_EQ(result_of("eval/mean_reward", agent), "90");
  for (const char* table :
       {"┃ Test metric ┃ DataLoader 0 ┃\n│ test_acc │ 0.9 │", "| AP | 40 | test_acc | 0.9 |",
        "Metric    Value\ntest_acc  0.9", "| metric | mean | std |\n| test acc | 0.9 | 0.01 |",
        "| metric | train | test |\n| acc | 1.0 | 0.9 |", "split  acc\ntrain  1.0\ntest   0.9",
        "| epoch | split | acc |\n| 1 | train | 1.0 |\n| 1 | test | 0.9 |"}) {
    EXPECT_EQ(result_of("test_acc", table), "0.9") << table;
  }
}

TEST(PrintedTables, ReadsAClassificationReport) {
  const std::string report =
      "              precision    recall  f1-score   support\n\n"
      "           0       0.91      0.80      0.85       100\n"
      "           1       0.71      0.60      0.65       100\n\n"
      "    accuracy                           0.70       200\n"
      "   macro avg       0.81      0.70      0.75       200\n"
      "weighted avg       0.82      0.71      0.76       200\n";
  EXPECT_EQ(result_of("accuracy", report), "0.7");
  EXPECT_EQ(result_of("macro avg f1-score", report), "0.75");
  EXPECT_THAT(result_of("f1-score", report), HasSubstr("ambiguous"));
}

TEST(PrintedTables, ARowForAllStandsForItsTable) {
  const std::string epoch =
      "Epoch GPU_mem box_loss cls_loss dfl_loss Instances Size\n"
      "\r1/2 2.4G 1.3 1.5 1.1 20 640:  50%|# | 4/8\r1/2 2.4G 1.2 1.5 1.1 20 640: 100%|##| 8/8\n"
      "Class Images Instances Box(P R mAP50 mAP50-95): 100% 4/4\n all 10 50 0.67 0.54 0.62 0.46\n";
  const std::string log = epoch + epoch + " traffic light 5 20 0.7 0.6 0.99 0.5\n";
  EXPECT_EQ(curve_of(log, "mAP50"), "0:0.62 1:0.62");
  EXPECT_EQ(result_of("mAP50-95", log), "0.46");
  EXPECT_EQ(result_of("traffic_light_mAP50", log), "0.99");
  EXPECT_EQ(result_of("box_loss", log), "1.2");
}

TEST(PrintedTables, TwoColumnsUnderOneNameAreAmbiguous) {
  const std::string masks = "Class  Box(P  mAP50)  Mask(P  mAP50)\nall  0.6  0.62  0.5  0.58\n";
  EXPECT_THAT(result_of("mAP50", masks), HasSubstr("box_map50 and mask_map50"));
  EXPECT_EQ(result_of("mask_mAP50", masks), "0.58");
  for (const char* table :
       {"epoch  loss  acc  loss  acc\n1  0.5  0.9  0.6  0.8", "│ loss │ 0.5 │ 0.6 │",
        "metric  train  val\nloss  0.5  0.6", "| split | loss |\n| train | 0.5 |\n| val | 0.6 |"}) {
    EXPECT_THAT(result_of("loss", table), HasSubstr("loss is ambiguous")) << table;
  }
}

TEST(PrintedTables, ProseAndLinesWithBarsAreNoTables) {
  for (const char* log : {"Computing loss\nepoch 3", "Epoch | loss\nEpoch 1 | acc 0.9",
                          "plot the loss\n\nLoaded 3 files"}) {
    EXPECT_THAT(result_of("loss", log), HasSubstr("never printed")) << log;
  }
  EXPECT_EQ(result_of("loss", "| epoch 3 | loss 0.5 | 12.3 |"), "0.5");
}

}  // namespace
}  // namespace inspan
