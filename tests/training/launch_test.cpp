#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "base/launch_variables.h"
#include "comm/store_transport.h"
#include "support.h"

namespace inspan::test {
namespace {

Launch launch_from(std::map<std::string, std::string> variables) {
  return read_launch([&](const char* name) { return variables[name]; });
}

TEST(Launch, ABatchScriptIsOneRankAndAStepIsMany) {
  std::map<std::string, std::string> slurm{
      {"SLURM_PROCID", "3"}, {"SLURM_NTASKS", "4"}, {"SLURM_LOCALID", "1"}, {"SLURM_JOB_ID", "7"}};
  EXPECT_EQ(launch_from(slurm).size, 1);
  slurm.insert({{"SLURM_STEP_NUM_TASKS", "4"},
                {"SLURM_STEP_NUM_NODES", "2"},
                {"SLURM_STEP_NODELIST", "gpu[03-04]"}});
  const Launch step = launch_from(slurm);
  EXPECT_THAT((std::array{step.rank, step.size, step.local_rank}), testing::ElementsAre(3, 4, 1));
  EXPECT_FALSE(step.is_on_one_host());
  EXPECT_EQ(step.address, "gpu03");

  slurm.insert({{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"LOCAL_WORLD_SIZE", "2"}});
  EXPECT_EQ(launch_from(slurm).size, 2) << "torchrun inside srun";
}

TEST(Launch, AShellFromSrunIsOneRank) {
  EXPECT_EQ(
      launch_from({{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_PTY_PORT", "1"}})
          .size,
      1);
}

TEST(Launch, ARanksCoresAreItsShareOfTheRealOnes) {
  const auto cores = [](std::map<std::string, std::string> variables, int allowed) {
    variables["OMP_NUM_THREADS"] = "1";
    return cores_of_rank([&](const char* name) { return variables[name]; }, allowed, 128);
  };
  EXPECT_EQ(cores({{"INSPAN_DEVICE_CORES", "16"}}, 128), 16);
  EXPECT_EQ(cores({{"INSPAN_DEVICE_CORES", "16"}}, 4), 4);
  EXPECT_EQ(cores({{"RANK", "0"}, {"WORLD_SIZE", "4"}, {"LOCAL_WORLD_SIZE", "4"}}, 64), 16);
  EXPECT_EQ(
      cores({{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_STEP_NUM_NODES", "1"}},
            12),
      12);
}

TEST(Launch, ARankThatNeverReachesTheStoreIsNamed) {
  const auto store = c10::make_intrusive<c10d::HashStore>();
  const std::chrono::milliseconds soon(10);
  EXPECT_ERROR(await_all_ranks(*store, 0, 2, soon), "rank 1 has not joined rank 0");
  EXPECT_NO_THROW(await_all_ranks(*store, 1, 2, soon));
}

TEST(Launch, VariablesThatContradictEachOtherAreNamed) {
  EXPECT_ERROR(launch_from({{"RANK", "2"}, {"WORLD_SIZE", "2"}}), "RANK must be from 0 to 1");
  EXPECT_ERROR(launch_from({{"RANK", "0"}}), "WORLD_SIZE must be");
  EXPECT_ERROR(launch_from({{"RANK", "0"}, {"WORLD_SIZE", "2"}, {"MASTER_PORT", "x"}}),
               "MASTER_PORT");
}

}  // namespace
}  // namespace inspan::test
