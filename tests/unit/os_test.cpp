#include <unistd.h>

#include <set>
#include <thread>

#include "machine/os/cgroup.h"
#include "machine/os/cores.h"
#include "machine/os/mounts.h"
#include "machine/os/port.h"
#include "machine/os/proc.h"
#include "machine/os/process.h"
#include "machine/os/threads.h"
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

TEST(CgroupMemory, LeavesOutThePageCacheAndIgnoresAGroupWithoutALimit) {
  const TemporaryFolder mount;
  mount.write("a/memory.max", "1000\n");
  mount.write("a/memory.stat", "anon 300\nfile 600\nshmem 100\n");
  mount.write("a/b/memory.max", "max\n");
  mount.write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(cgroup_memory_left("0::/a/b\n", mount.path()), 600);
  EXPECT_EQ(cgroup_memory_left("4:memory:/\n", mount.path()), std::nullopt);
}

TEST(Mounts, APathBelongsToTheDeepestAndLatestMount) {
  const auto mounts = parse_mounts(
      "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
      "21 20 0:40 / /my\\040data rw - autofs systemd-1 rw\n"
      "22 21 0:41 / /my\\040data rw shared:2 master:3 - nfs4 files:/export rw\n"
      "cut - short\n");
  const auto at = [&](const char* path) {
    return mount_holding(mounts, path).value_or(Mount()).describe();
  };
  EXPECT_EQ(at("/my data/a.jpg"), "/my data (nfs4 from files:/export)");
  EXPECT_EQ(at("/my database"), "/ (ext4)");
  EXPECT_TRUE(Mount{.type = "fuse.sshfs"}.is_remote());
  EXPECT_FALSE(Mount{.type = "fuse.squashfuse"}.is_remote());
}

TEST(Threads, AWaitIsToldFromTheStateAndTheKernelFunction) {
  EXPECT_EQ(classify_wait('D', ""), Wait::storage);
  EXPECT_EQ(classify_wait('S', "request_wait_answer"), Wait::storage);
  EXPECT_EQ(classify_wait('S', "poll_schedule_timeout.constprop.0"), Wait::poll);
  EXPECT_EQ(classify_wait('S', "futex_wait_queue"), Wait::lock);
  EXPECT_EQ(classify_wait('S', "0"), Wait::hidden);
  EXPECT_FALSE(parse_schedstat("0 0 0\n"));
}

RC_GTEST_PROP(ProcFiles, AnyTextIsReadWithoutACrash, (const std::string& text)) {
  const std::string stat = "1 (" + text + ") S 7 9 9 0 -1 0 0 0 0 0 1 5 0 0 20 0 1 0 12 10 10 0\n";
  RC_ASSERT(parse_process_stat(stat).value_or(ProcessStat()).name == text);
  RC_ASSERT(parse_mounts("1 2 3 4 " + text).size() + parse_idle_times("cpu" + text).size() <=
            text.size());
  RC_ASSERT(!parse_schedstat("x" + text));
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

TEST(ReplaceFile, WritersAtTheSameMomentAllSucceed) {
  const TemporaryFolder folder;
  const Path file = folder.path() / "shared";
  const auto write = [&] {
    for (int i = 0; i < 500; ++i) ASSERT_NO_THROW(replace_file(file, "whole", Durability::cached));
  };
  std::thread other(write);
  write();
  other.join();
  EXPECT_EQ(read_file(file), "whole");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace inspan
