#include "machine/lease/lease.h"

#include <sys/stat.h>

#include "machine/lease/lease_record.h"
#include "support.h"

namespace inspan {
namespace {

using std::filesystem::exists;

TEST(LeaseFolder, ADeviceHasOneHolderUntilItsLockIsClosed) {
  const TemporaryFolder temporary;
  const LeaseFolder folder(temporary.path());
  Fd lock = folder.try_hold("GPU-1");
  ASSERT_TRUE(lock);
  EXPECT_TRUE(folder.is_held("GPU-1"));
  EXPECT_FALSE(folder.try_hold("GPU-1"));
  lock.close();
  EXPECT_TRUE(folder.try_hold("GPU-1"));
}

TEST(LeaseFolder, IsOpenToAllUsersWhateverTheUmask) {
  const TemporaryFolder temporary;
  const mode_t previous = umask(077);
  const LeaseFolder folder(temporary.path() / "leases");
  folder.try_hold("GPU-1");
  EXPECT_EQ(umask(previous), 077);
  const auto mode = [&](const char* name) {
    return static_cast<int>(std::filesystem::status(temporary.path() / name).permissions());
  };
  EXPECT_EQ(mode("leases"), 01777);
  EXPECT_EQ(mode("leases/GPU-1.lock"), 0666);
}

TEST(LeaseFolder, APostingCountsOnlyWhileItIsLocked) {
  const TemporaryFolder temporary;
  const LeaseFolder folder(temporary.path());
  temporary.write("lease-dead", to_text({.pid = 1}));
  temporary.write("lease-dead.d/GPU-1.lock", "");
  const LockedRecord live = folder.post("lease-live", to_text({.pid = 2, .uuids = {"GPU-1"}}));
  const auto leases = live_leases(folder);
  ASSERT_EQ(leases.size(), 1);
  EXPECT_EQ(leases[0].id, "live");
  EXPECT_THAT(leases[0].uuids, ElementsAre("GPU-1"));
  EXPECT_FALSE(exists(temporary.path() / "lease-dead"));
  EXPECT_FALSE(exists(temporary.path() / "lease-dead.d"));
}

TEST(JobClaim, JobsAreCountedByDeviceAndTheLastOneEndsTheLease) {
  const TemporaryFolder temporary;
  const LeaseFolder folder(temporary.path());
  std::vector<DeviceClaim> claims;
  claims.emplace_back("GPU-1", folder.try_hold("GPU-1"));
  auto lease = std::make_shared<Lease>(
      Lease::Parts{.devices = {{.uuid = "GPU-1"}}, .claims = std::move(claims)});
  const auto counts = std::make_shared<JobCounts>();
  std::vector<JobClaim> jobs;
  for (int job = 0; job < 3; ++job) jobs.emplace_back(lease, counts);
  EXPECT_EQ(counts->at("GPU-1"), 3);
  lease.reset();
  jobs.pop_back();
  EXPECT_EQ(counts->at("GPU-1"), 2);
  EXPECT_TRUE(folder.is_held("GPU-1"));
  jobs.clear();
  EXPECT_FALSE(folder.is_held("GPU-1"));
}

TEST(LeaseRecord, Version1StaysReadableAndSoDoLaterOnes) {
  for (const char* extra : {R"("version": 1)", R"("version": 9, "new": {})"}) {
    const auto record = parse_lease_record(
        {.name = "lease-ab",
         .text = std::string("{") + extra +
                 R"(, "pid": 7, "since": 100.5, "devices": ["GPU-1"], "command": "x\u001b[2J"})"});
    ASSERT_TRUE(record);
    EXPECT_EQ(record->pid, 7);
    EXPECT_EQ(record->command, "x?[2J");
  }
}

TEST(LeaseRecord, MalformedOnesAreIgnored) {
  for (const std::string& text : Words{
           "", "[]", "{}", R"({"pid": 1e99, "since": 0, "devices": [], "command": ""})",
           R"({"pid": 1, "since": "x", "devices": [], "command": ""})", std::string(60'000, '[')}) {
    EXPECT_FALSE(parse_lease_record({.name = "lease-ab", .text = text}));
  }
}

}  // namespace
}  // namespace inspan
