#include <csignal>
#include <set>

#include "base/text.h"
#include "jobs/job/command.h"
#include "jobs/job/failure.h"
#include "jobs/job/rank_environment.h"
#include "jobs/keeper/line_merger.h"
#include "support.h"

namespace inspan {
namespace {

TEST(Launchers, AreKnownBehindPathsAndWrappers) {
  for (const Words& words :
       std::vector<Words>{{"/opt/bin/torchrun", "a.py"},
                          {"env", "A=1", "mpirun", "a"},
                          {"uv", "run", "accelerate", "launch"},
                          {"nice", "-n", "10", "env", "-u", "X", "torchrun", "a.py"},
                          {"timeout", "-s", "INT", "2h", "taskset", "-c", "0-3", "mpirun", "a"},
                          {"uv", "run", "--frozen", "--with", "numpy", "torchrun", "a.py"},
                          {"conda", "run", "-n", "lab", "python", "-W", "ignore", "-m",
                           "torch.distributed.run", "a"},
                          {"python", "-u", "-m", "torch.distributed.run", "a"}}) {
    EXPECT_TRUE(is_launcher(words)) << shell_line(words);
  }
  EXPECT_FALSE(is_launcher(Words{"python", "train.py", "-m", "torch.distributed.run"}));
  EXPECT_FALSE(is_launcher(Words{"train.py", "--launcher", "deepspeed"}));
  EXPECT_FALSE(is_launcher(Words{"uv", "run", "--with", "deepspeed", "train.py"}));
  EXPECT_FALSE(is_launcher(Words{"env", "-u"}));
}

TEST(JobEnvironment, OtherThreadVariablesFollowTheUsersOpenMpSetting) {
  const auto environment = job_environment({{"OMP_NUM_THREADS", "6"}}, {}, 2);
  EXPECT_EQ(environment.at("MKL_NUM_THREADS"), "6");
  EXPECT_EQ(job_environment({{"MKL_NUM_THREADS", "5"}}, {}, 2).at("MKL_NUM_THREADS"), "5");
  EXPECT_EQ(job_environment({}, {}, 2).at("OPENBLAS_NUM_THREADS"), "2");
}

TEST(JobEnvironment, ThePortIsRemovedOnlyWhenAnEnclosingLauncherSetIt) {
  EXPECT_TRUE(job_environment({{"MASTER_PORT", "1"}}, {}, 1).contains("MASTER_PORT"));
  EXPECT_FALSE(
      job_environment({{"MASTER_PORT", "1"}, {"RANK", "0"}}, {}, 1).contains("MASTER_PORT"));
}

TEST(Failure, NamesTheLastExceptionAndTheUsersOwnLine) {
  const auto failure = analyse_failure(1, {.code = 1}, R"(loading
[rank1]: Traceback (most recent call last):
[rank1]:   File "/home/a/train.py", line 88, in <module>
[rank1]:     model(x)
[rank1]:   File "/venv/lib/python3.12/site-packages/torch/nn/module.py", line 9, in forward
[rank1]:     return F.linear(x)
[rank1]: torch.OutOfMemoryError: CUDA out of memory
Exception ignored in: <function Loader.__del__>
Traceback (most recent call last):
  File "/home/a/loader.py", line 3, in __del__
AttributeError: gone
[W1225 ProcessGroupNCCL.cpp] Warning: destroy_process_group() was not called
)");
  EXPECT_EQ(describe(failure, false),
            "rank 1 failed: torch.OutOfMemoryError: CUDA out of memory (train.py:88)");
}

TEST(Failure, ReadsAnUncaughtCppException) {
  const auto failure =
      analyse_failure(0, {.signal = SIGABRT},
                      "terminate called after throwing an instance of 'E'\n  what():  no\n");
  EXPECT_EQ(describe(failure, true), "the command failed: no");
}

TEST(Failure, ARankThatOnlyLostItsPeerIsNotBlamed) {
  const std::vector failures{
      analyse_failure(0, {.code = 1},
                      "  File \"t.py\", line 1, in f\nRuntimeError: Connection closed by peer\n"),
      analyse_failure(1, {.code = 7}, "")};
  EXPECT_EQ(first_cause(failures).rank, 1);
}

TEST(Failure, ALostDownloadMakesNoVictim) {
  const auto output =
      "  File \"t.py\", line 1, in f\nConnectionResetError: Connection reset by peer\n";
  EXPECT_FALSE(analyse_failure(0, {.code = 1}, output).lost_peer);
}

TEST(Failure, AnExceptionThatTheScriptSurvivedIsNotTheCause) {
  std::string output = "  File \"t.py\", line 1, in f\nModuleNotFoundError: apex\n";
  for (int step = 0; step < 100; ++step) output += "step\n";
  EXPECT_EQ(describe(analyse_failure(0, {.code = 1}, output + "giving up\n"), true),
            "the command exited with status 1; its last line was: giving up");
}

TEST(Failure, AnErrorIsQuotedByItsCauseAndNotByTheAdviceUnderIt) {
  EXPECT_EQ(analyse_failure(0, {.code = 2}, "step\nerror: no data\n       log: x\n").last_line,
            "error: no data");
}

TEST(Failure, ReadsAnExceptionGroup) {
  const auto output = "    |   File \"t.py\", line 2, in f\n    | ValueError: bad\n    +-----\n";
  EXPECT_EQ(describe(analyse_failure(0, {.code = 1}, output), true),
            "the command failed: ValueError: bad (t.py:2)");
}

TEST(LineMerger, HoldsBackAnUnfinishedLine) {
  LineMerger merger;
  EXPECT_EQ(merger.feed(0, "ab"), "");
  EXPECT_EQ(merger.feed(1, "x\ny"), "x\n");
  EXPECT_EQ(merger.feed(0, "c\r\n"), "abc\r\n");
  EXPECT_EQ(merger.flush(1), "y");
  EXPECT_EQ(merger.feed(0, "d\n"), "\nd\n");
}

TEST(LineMerger, ProgressBarsRedrawInPlace) {
  LineMerger merger;
  merger.feed(0, "\r10%");
  EXPECT_EQ(merger.feed(0, "\r20%"), "\r10%");
  merger.feed(1, "\r11%");
  EXPECT_EQ(merger.flush(1), "\r11%");
  EXPECT_EQ(merger.feed(2, "text\n"), "\ntext\n");
}

RC_GTEST_PROP(LineMerger, NoLineMixesTwoSourcesAndNothingIsLost,
              (const std::vector<unsigned>& moves)) {
  LineMerger merger;
  std::string output;
  std::size_t letters = 0;
  for (const unsigned move : moves) {
    const int source = static_cast<int>(move % 3);
    const std::string letter(1, static_cast<char>('a' + source));
    const unsigned action = move / 3 % 4;
    output += action == 3 ? merger.flush(source)
                          : merger.feed(source, letter + Words{"", "\n", "\r"}[action]);
    letters += action == 3 ? 0 : 1;
  }
  for (const int source : {0, 1, 2}) output += merger.flush(source);
  const std::string lines = replace_all(output, "\r", "\n");
  for (const auto line : split(lines, '\n')) {
    RC_ASSERT(std::set(line.begin(), line.end()).size() <= 1U);
    letters -= line.size();
  }
  RC_ASSERT(letters == 0U);
}

}  // namespace
}  // namespace inspan
