#include "base/text.h"
#include "jobs/job/failure.h"
#include "jobs/launch/other_launchers/fit_to_lease.h"
#include "support.h"

namespace inspan {
namespace {

Words words_in(std::string_view line) {
  const auto words = split(line, ' ');
  return {words.begin(), words.end()};
}

// The count to lease, with any warning, or the error.
std::string devices(std::string_view line, const LeaseWish& wish = {}) {
  std::string said;
  try {
    const auto plan = read_launcher(words_in(line), {}).value_or(LauncherPlan());
    const auto count = devices_for(plan, wish, [&](const std::string& text) { said = " " + text; });
    return (count ? std::to_string(*count) : "any") + said;
  } catch (const UsageError& error) {
    return error.what();
  }
}

// The command as it starts on GPUs 2 and 3, or the error.
std::string fitted(std::string_view line, bool is_trial = false, const char* visible = "2,3") {
  Command command{.arguments = words_in(line)};
  Environment environment{{"CUDA_VISIBLE_DEVICES", visible}, {"INSPAN_PORT", "7"}};
  try {
    if (const auto plan = read_launcher(command.arguments, environment))
      fit_to_lease(*plan, is_trial, command, environment);
  } catch (const Error& error) {
    return error.what();
  }
  const auto port = lookup(environment, "MASTER_PORT");
  return (port ? "MASTER_PORT=" + *port + " " : "") + join(command.arguments, " ");
}

TEST(Launchers, TheirCountOfRanksIsTheCountToLease) {
  for (const char* line :
       {"torchrun --nproc_per_node=4 a.py --nproc_per_node 9",
        "torchrun --standalone --nproc 4 -m pkg.train",
        "env PET_NPROC_PER_NODE=4 nice torchrun a.py",
        "uv run python -u -m torch.distributed.launch --use-env --nproc-per-node 4 a.py",
        "accelerate launch --multi_gpu --num_processes 4 a.py",
        "accelerate launch --new_flag --num-processes=8 --num_machines 2 a.py",
        "accelerate-launch --gpu_ids 0,2,4,5 a.py", "deepspeed --num_gpus=4 a.py --num_gpus 2",
        "deepspeed -i localhost:0,1,2,3 a.py",
        "mpirun --allow-run-as-root -mca btl ^openib -x A -np 4 python a.py -n 9",
        "mpiexec -H a,b -npernode 4 ./train",
        "horovodrun --gloo -np 4 -H localhost:4 python a.py"}) {
    EXPECT_EQ(devices(line), "4") << line;
  }
  for (const char* line :
       {"torchrun --nproc-per-node gpu a.py", "accelerate launch a.py", "accelerate env",
        "deepspeed a.py", "horovodrun -np 8 -H a:4,b:4 python a.py", "torchrun --help",
        "mpirun -np 2 inspan run -g 2 a.py", "python a.py --num_gpus 4"}) {
    EXPECT_EQ(devices(line), "any") << line;
  }
}

TEST(Launchers, ACountThatDoesNotFitIsNamed) {
  const char* four = "torchrun --nproc_per_node 4 a.py";
  EXPECT_THAT(devices(four, {.count = 2}),
              HasSubstr("torchrun's --nproc_per_node 4 starts 4 ranks, but the job gets 2 GPUs\n"
                        "pass -g 4, or have the launcher start 2"));
  EXPECT_EQ(devices(four, {.count = 2, .may_crowd = true}), "2");
  EXPECT_EQ(devices(four, {.count = 2, .on_gpus = false}), "2");
  EXPECT_THAT(devices(four, {.count = 8}), testing::StartsWith("8 torchrun's"));
  EXPECT_THAT(devices("torchrun a.py", {.count = 2}),
              HasSubstr("without --nproc-per-node starts 1"));
  EXPECT_THAT(devices("mpirun python a.py", {.count = 2}), HasSubstr("add -np 2"));
  EXPECT_THAT(devices("deepspeed --include localhost:1 a.py", {.count = 2}),
              HasSubstr("but -g is 2"));
  EXPECT_THAT(devices("deepspeed --exclude localhost:1 a.py"), HasSubstr("ignore the lease"));
}

TEST(Launchers, TheyStayOnTheLeasedGpus) {
  EXPECT_EQ(fitted("deepspeed --num_nodes 1 --num_gpus 2 a.py"),
            "deepspeed --include=localhost:2,3 --master_port=7 a.py");
  EXPECT_EQ(fitted("deepspeed --num_gpus=1 --master_port 5 a.py"),
            "deepspeed --master_port 5 --include=localhost:2 a.py");
  for (const char* line :
       {"accelerate launch --gpu_ids 0,1 a.py", "env CUDA_VISIBLE_DEVICES=0,2 torchrun a.py",
        "mpirun -np 2 -x CUDA_VISIBLE_DEVICES=0,1 a",
        "mpirun -n 1 -env CUDA_VISIBLE_DEVICES 0 a"}) {
    EXPECT_THAT(fitted(line), HasSubstr("outside the lease, which is 2,3")) << line;
  }
  EXPECT_THAT(fitted("deepspeed a.py", false, "GPU-aa"), HasSubstr("leave the launcher out"));
  EXPECT_EQ(fitted("torchrun --standalone a.py", false, "GPU-aa"), "torchrun --standalone a.py");
}

TEST(Launchers, EachJobGetsItsOwnPortAndEachTrialEvenOverAFixedOne) {
  EXPECT_EQ(fitted("torchrun -m pkg --x 1"), "torchrun -m --master_port=7 pkg --x 1");
  EXPECT_EQ(fitted("torchrun --rdzv-backend c10d a.py"),
            "torchrun --rdzv-backend c10d --rdzv_endpoint=localhost:7 a.py");
  EXPECT_EQ(fitted("accelerate launch a.py"), "accelerate launch --main_process_port=7 a.py");
  EXPECT_EQ(fitted("torchrun --master_port 5 a.py", true),
            "torchrun --master_port 5 --master_port=7 a.py");
  EXPECT_EQ(fitted("mpirun -x MASTER_PORT=5 -np 2 a", true), "MASTER_PORT=7 mpirun -np 2 a");
  for (const char* line : {"torchrun --master_port 5 a.py", "mpirun -x MASTER_PORT=5 -np 2 a"})
    EXPECT_EQ(fitted(line), line);
  for (const char* line : {"torchrun --nnodes 2 --master_port 5 a.py", "mpirun -H a,b -np 2 a"})
    EXPECT_EQ(fitted(line, true), line);
}

TEST(Launchers, AHostfileThatNamesOnlyThisMachineChangesNothing) {
  const TemporaryFolder folder;
  folder.write("one", "# ours\nlocalhost\tslots=2\r\n");
  folder.write("two", "localhost slots=2\nother slots=4\n");
  const std::string in = "env -C " + folder.path().string() + " ";
  EXPECT_THAT(fitted("deepspeed --hostfile /dev/null --num_gpus 2 a.py"),
              HasSubstr("/dev/null --include=localhost:2,3 --master_port=7 a.py"));
  EXPECT_THAT(fitted(in + "deepspeed -H one a.py"),
              HasSubstr("--hostfile=/dev/null --include=localhost:2,3 --master_port=7 a.py"));
  EXPECT_THAT(fitted(in + "mpirun --hostfile one a"), HasSubstr("MASTER_PORT=7"));
  EXPECT_EQ(devices(in + "mpirun --hostfile one a"), "2");
  EXPECT_EQ(devices(in + "mpirun --hostfile one -np 4 a"), "4");
  // Over several machines, DeepSpeed's GPUs are the ones to lease.
  for (const char* options : {"-H one -i localhost:0,1", "-H two", "-H two --num_gpus 1",
                              "-H two -i other:2,3@localhost:1"}) {
    EXPECT_THAT(fitted(in + "deepspeed " + options + " a.py"), HasSubstr("outside the lease"));
  }
  EXPECT_EQ(devices(in + "deepspeed -H two -i other:2,3 a.py"), "any");
}

TEST(Launchers, OtherWaysToSayACountAListOrAPortAreSeen) {
  for (const char* line : {"mpirun -H localhost:4 a", "mpirun --map-by ppr:4:node a",
                           "mpirun --display map --stdin none -np 4 a"})
    EXPECT_EQ(devices(line), "4") << line;
  EXPECT_THAT(fitted("mpirun -np 2 env CUDA_VISIBLE_DEVICES=0,1 a"), HasSubstr("outside the"));
  EXPECT_EQ(fitted("env MASTER_PORT=5 mpirun -np 2 a", true), "MASTER_PORT=7 env mpirun -np 2 a");
  EXPECT_EQ(fitted("mpirun -np 2 env MASTER_PORT=5 a", true), "MASTER_PORT=7 mpirun -np 2 env a");
}

TEST(Launchers, RanksThatUseNoGpuOrNeverStartNeedNone) {
  const TemporaryFolder folder;
  folder.write("no", "distributed_type: 'NO'\nnum_processes: 8\n");
  folder.write("cpus", "distributed_type: MULTI_CPU\nnum_processes: 8\ngpu_ids: '0'\n");
  const std::string launch =
      "uv run --directory=" + folder.path().string() + " accelerate launch --config_file ";
  for (const std::string& line : Words{
           launch + "no a.py", launch + "cpus a.py", "accelerate launch --cpu --num_processes 8 a",
           "env CUDA_VISIBLE_DEVICES=-1 torchrun a.py",
           "env CUDA_VISIBLE_DEVICES= torchrun --nproc-per-node 8 a.py"})
    EXPECT_EQ(devices(line), "any") << line;
  EXPECT_EQ(devices(launch + "no --multi_gpu a.py"), "8");
}

std::string cause(const std::string& output, int status = 1) {
  return describe(analyse_failure(0, {.code = status}, output, Writers::launcher), true);
}

constexpr const char* torchrun_report = R"(Traceback (most recent call last):
  File "/env/bin/torchrun", line 8, in <module>
  File "/env/lib/python3.12/site-packages/torch/distributed/run.py", line 9, in main
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
============================================================
a.py FAILED
)";

TEST(RealCause, IsFoundAmongTracebacksWhoseLinesAreMixed) {
  for (const auto& [one, zero] : {std::pair<std::string, std::string>("[rank1]: ", "[rank0]: "),
                                  {"[1] ", "[0] "},
                                  {"[1,1]<stderr>:", "[1,0]<stderr>:"},
                                  {"[1]<stderr>:[rank1]: ", "[0]<stderr>:[rank0]: "},
                                  {"[default1]:[rank1]: ", "[default0]:[rank0]: "}}) {
    const std::string output = fmt::format(R"({1}Traceback (most recent call last):
{0}Traceback (most recent call last):
{1}  File "a.py", line 4, in step
{0}  File "a.py", line 5, in step
{1}ValueError: bad batch
{0}RuntimeError: [gloo/pair.cc:553] Connection closed by peer
)",
                                           zero, one);
    EXPECT_EQ(cause(output + torchrun_report), "the command failed: ValueError: bad batch (a.py:4)")
        << one;
  }
  EXPECT_THAT(cause(R"(Traceback (most recent call last):
  File "a.py", line 4, in step
Traceback (most recent call last):
step 17 of another rank
horovod.common.exceptions.HorovodInternalError: Horovod has been shut down.
ValueError: bad batch
)",
                    9),
              HasSubstr("failed: ValueError: bad batch"));
}

TEST(RealCause, MayBeASignalThatOnlyTheLauncherSaw) {
  const std::string victim =
      "  File \"a.py\", line 5, in f\nRuntimeError: gloo: Connection reset by peer\n";
  for (const std::string& report :
       {"E api.py] failed (exitcode: -9) local_rank: 1\n" + std::string(torchrun_report),
        std::string("[ERROR] [launch.py] ['python'] exits with return code = -9\n"),
        std::string("mpirun noticed that process rank 1 exited on signal 9 (Killed).\n")}) {
    EXPECT_THAT(cause(victim + report), HasSubstr("one of its ranks was killed by SIGKILL"));
  }
}

TEST(RealCause, MayBeALineThatARankPrintedAsItLeft) {
  const std::string stopping =
      "W0102 10:00:00 api.py:9] Sending process 7 closing signal SIGTERM\n";
  for (const std::string& output :
       {"step 1\nno data\n" + stopping + torchrun_report,
        std::string(
            "[1] no data\n[0] step 2\n[0] Traceback (most recent call last):\n[0]   File "
            "\"a.py\", line 5, in f\n[0] HorovodInternalError: Horovod has been shut down\n"),
        std::string("no data\n[INFO] [launch.py:3] Killing subprocess 7\n[ERROR] [launch.py:4] "
                    "['python'] exits with return code = 2\n")}) {
    EXPECT_THAT(cause(output), testing::EndsWith("the ranks' last line was: no data"));
  }
}

TEST(RealCause, IsNotHydrasAdviceAboutItself) {
  const auto under_hydra = [](const std::string& message) {
    const std::string footer =
        "\nSet the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.\n";
    return analyse_failure(0, {.code = 1}, "loading\n" + message + footer).exception;
  };
  EXPECT_EQ(under_hydra("Could not override 'a'.\nTo append to your config use +a=1\nKey 'a' is "
                        "not in struct\n    full_key: a\n"),
            "Could not override 'a'. To append to your config use +a=1");
  EXPECT_EQ(
      under_hydra("In 'config': Could not find 'db/x'\n\nAvailable options in 'db':\n\tmysql\n"),
      "In 'config': Could not find 'db/x'");
  EXPECT_EQ(under_hydra("Error executing job with overrides: []\nSomething new\n"),
            "Something new");
}

}  // namespace
}  // namespace inspan
