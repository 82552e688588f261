#include "jobs/job/cluster.h"

#include <unistd.h>

#include <fmt/format.h>

#include "base/slurm.h"
#include "support.h"

namespace inspan {
namespace {

std::string plan(const ClusterFlags& flags, const Environment& environment = {}) {
  std::string text;
  const std::string error = error_from([&] {
    const Cluster cluster =
        plan_cluster(flags, environment, [](const Cluster& at) { return at.address == "me"; });
    text = fmt::format("{}/{} {}:{}", cluster.node, cluster.nodes, cluster.address, cluster.port);
  });
  return text.empty() ? error : text;
}

TEST(Cluster, ABatchScriptIsOneNodeAndOnlyAStepIsSeveral) {
  Environment slurm{{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_JOB_ID", "10"}};
  EXPECT_EQ(plan({}, slurm), "0/1 127.0.0.1:0");
  slurm["SLURM_PROCID"] = "3";
  slurm.insert({{"SLURM_STEP_NUM_TASKS", "4"},
                {"SLURM_STEP_ID", "1"},
                {"SLURM_STEP_NODELIST", "gpu[03-06]"}});
  EXPECT_EQ(plan({}, slurm), "3/4 gpu03:12311");
  EXPECT_EQ(plan({.standalone = true}, slurm), "0/1 127.0.0.1:0");
}

TEST(Cluster, AShellFromSrunIsOneNodeButAnSrunTypedInItIsSeveral) {
  Environment shell{{"SLURM_PROCID", "0"},         {"SLURM_JOB_ID", "10"},
                    {"SLURM_STEP_ID", "1"},        {"SLURM_PTY_PORT", "4"},
                    {"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_STEP_NODELIST", "a"}};
  EXPECT_EQ(plan({}, shell), "0/1 127.0.0.1:0");
  EXPECT_EQ(placement_id(variables_of(shell)), "");
  shell["SLURM_TASK_PID"] = std::to_string(getpid());
  EXPECT_EQ(plan({}, shell), "0/4 a:12311");
  shell.erase("SLURM_TASK_PID");
  shell["SLURM_PROCID"] = "2";
  EXPECT_EQ(plan({}, shell), "2/4 a:12311");
}

TEST(Cluster, UnderC10dANodeRankOfZeroIsNotBelieved) {
  const auto zero_at = [](const char* nodes, const char* endpoint, const Environment& placer = {}) {
    return plan(
        {.nnodes = nodes, .node_rank = "0", .rdzv_endpoint = endpoint, .rdzv_backend = "c10d"},
        placer);
  };
  EXPECT_EQ(zero_at("3", "me:1", {{"SLURM_STEP_NUM_TASKS", "3"}, {"SLURM_PROCID", "2"}}),
            "2/3 me:1");
  EXPECT_EQ(zero_at("2", "other:1"), "1/2 other:1");
  EXPECT_EQ(zero_at("3", "me:1"), "0/3 me:1");
  EXPECT_THAT(zero_at("3", "other:1"), HasSubstr("give each node its own"));
  EXPECT_EQ(plan({.nnodes = "3", .node_rank = "2", .rdzv_endpoint = "a:1", .rdzv_backend = "c10d"}),
            "2/3 a:1");
  EXPECT_EQ(plan({.nnodes = "2", .node_rank = "0", .master_addr = "a"}), "0/2 a:29500");
}

TEST(Cluster, MpirunGivesAllButTheAddress) {
  const Environment mpi{{"OMPI_COMM_WORLD_SIZE", "3"}, {"OMPI_COMM_WORLD_RANK", "2"}};
  EXPECT_EQ(plan({.master_addr = "a"}, mpi), "2/3 a:29500");
  EXPECT_THAT(plan({}, mpi), HasSubstr("needs --master-addr"));
}

TEST(Cluster, TwoNodesFindTheirRanksFromTheEndpoint) {
  EXPECT_EQ(plan({.nnodes = "2", .rdzv_endpoint = "me:1234"}), "0/2 me:1234");
  EXPECT_EQ(plan({.nnodes = "2:2", .rdzv_endpoint = "[fe::1]"}), "1/2 fe::1:29400");
  EXPECT_THAT(plan({.nnodes = "3", .rdzv_endpoint = "me"}), HasSubstr("pass --node-rank"));
  EXPECT_EQ(plan({.nnodes = "1", .rdzv_endpoint = "localhost:0"}), "0/1 127.0.0.1:0");
}

TEST(Cluster, TheFirstHostOfASlurmListKeepsItsZeros) {
  EXPECT_EQ(first_host("gpu[03-05,09],cpu1"), "gpu03");
  EXPECT_EQ(first_host("a,b"), "a");
  EXPECT_EQ(first_host("r[1,2]n[007-9]"), "r1n007");
}

}  // namespace
}  // namespace inspan
