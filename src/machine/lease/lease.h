#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "machine/device/device.h"
#include "machine/lease/claim_table.h"
#include "machine/lease/lease_activity.h"
#include "machine/lease/lease_folder.h"
#include "machine/os/environment.h"

namespace inspan {

// A hold on one device's lock file.
struct DeviceClaim {
  std::string uuid;
  Fd lock;
};

// Claims on some devices. They end when this object, and every process that inherited `fds()`, is
// gone.
class Lease {
 public:
  struct Parts {
    std::vector<Device> devices;
    Environment variables;
    Path folder;
    std::string id;
    Bytes share = 0;
    // Waiters wake when the record goes, so it has to go after the locks.
    LockedRecord record;
    LockedRecord marker;  // of a share; see `post_share_marker`
    std::vector<DeviceClaim> claims;
    ClaimTable table;
    LeaseActivity activity;
  };
  explicit Lease(Parts parts) : parts_(std::move(parts)) {}

  const std::vector<Device>& devices() const { return parts_.devices; }
  std::vector<std::string> uuids() const;
  // What shows a job these devices, and tells an `inspan` inside it that it is nested.
  const Environment& variables() const { return parts_.variables; }
  const Path& folder() const { return parts_.folder; }
  const std::string& id() const { return parts_.id; }
  // Of each device's memory; 0 if it has them alone.
  Bytes share() const { return parts_.share; }
  // The part of each device that it has, up to 1.
  double fraction() const;
  // To be closed in this order.
  std::vector<int> fds() const;

  LeaseActivity& activity() { return parts_.activity; }

  // Keeps its files from looking old. False if a lock file is one whose time we may not set.
  bool touch();
  bool has_lost_files();
  // Puts back what was removed, as far as nobody else holds it by now. Throws if it cannot write.
  void restore();

 private:
  std::vector<LockedRecord*> records();

  Parts parts_;
};

// How many of one launcher's jobs are on each device, by its UUID.
using JobCounts = std::map<std::string, std::size_t>;

// One job's claim on the devices of a lease, which other jobs may share. The job is in `counts` for
// as long as this lives, and the lease ends with its last claim.
class JobClaim {
 public:
  // For a job that has the lease to itself.
  explicit JobClaim(std::shared_ptr<Lease> lease)
      : JobClaim(std::move(lease), std::make_shared<JobCounts>()) {}
  JobClaim(std::shared_ptr<Lease> lease, std::shared_ptr<JobCounts> counts);
  JobClaim(JobClaim&&) noexcept = default;
  JobClaim& operator=(JobClaim&&) = delete;
  ~JobClaim();

  Lease& lease() const { return *lease_; }
  // How many of this launcher's jobs are on its first device, this one among them.
  std::size_t jobs_on_device() const { return counts_->at(lease_->devices().front().uuid); }
  // For one more job on the same lease.
  JobClaim another() const { return {lease_, counts_}; }

 private:
  std::shared_ptr<Lease> lease_;
  std::shared_ptr<JobCounts> counts_;
};

}  // namespace inspan
