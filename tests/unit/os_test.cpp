#include <unistd.h>

#include <set>

#include "os/cores.h"
#include "os/port.h"
#include "os/proc.h"
#include "os/process.h"
#include "support.h"

namespace inspan {
namespace {

TEST(CgroupQuota, IsTheTightestOnTheWayUp) {
  const TemporaryFolder mount;
  mount.write("a/cpu.max", "250000 100000\n");
  mount.write("a/b/cpu.max", "max 100000\n");
  mount.write("a/b/c/cpu.max", "400000 100000\n");
  EXPECT_EQ(cgroup_quota("0::/a/b/c\n", mount.path()), 2.5);
  EXPECT_EQ(cgroup_quota("0::/other\n", mount.path()), std::nullopt);
}

TEST(CgroupQuota, IsReadFromVersion1WhereAContainerSeesOnlyItsOwnGroup) {
  const TemporaryFolder mount;
  mount.write("cpu/cpu.cfs_quota_us", "300000\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_quota("3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n", mount.path()), 3);
  mount.write("cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_quota("2:cpu,cpuacct:/docker/abc\n", mount.path()), std::nullopt);
}

TEST(ProcessStat, ANameWithBracketsAndSpacesDoesNotShiftTheFields) {
  const auto stat = parse_process_stat(
      "42 (a) S 1 (b) T 7 9 9 0 -1 0 0 0 0 0 150 50 0 0 20 0 1 0 12345 1000 10 0\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->state, 'T');
  EXPECT_EQ(stat->parent, 7);
  EXPECT_EQ(stat->start_ticks, 12345);
  EXPECT_EQ(stat->cpu_time, 2s);
  EXPECT_FALSE(parse_process_stat("42 (cut) S 1"));
}

TEST(Process, ReportsExitCodesAndSignals) {
  const auto run = [](const char* script) {
    return wait_for(spawn({.program = "/bin/sh", .arguments = {"sh", "-c", script}}));
  };
  EXPECT_EQ(run("exit 7").shell_code(), 7);
  EXPECT_EQ(run("kill -KILL $$").describe(), "was killed by SIGKILL");
}

TEST(PortReservation, NeverGivesOnePortTwice) {
  const std::vector<PortReservation> reservations(500);
  std::set<int> ports;
  for (const auto& reservation : reservations) ports.insert(reservation.port());
  EXPECT_EQ(ports.size(), reservations.size());
}

}  // namespace
}  // namespace inspan
