#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "machine/device/device.h"
#include "machine/lease/lease_folder.h"
#include "machine/os/environment.h"

namespace inspan {

// The exclusive right to one device.
struct DeviceClaim {
  std::string uuid;
  Fd lock;
};

// Claims on some devices. They end when this object, and every process that inherited `fds()`, is
// gone.
class Lease {
 public:
  Lease(std::vector<Device> devices, Environment variables, LockedRecord record,
        std::vector<DeviceClaim> claims)
      : devices_(std::move(devices)),
        variables_(std::move(variables)),
        record_(std::move(record)),
        claims_(std::move(claims)) {}

  const std::vector<Device>& devices() const { return devices_; }
  std::vector<std::string> uuids() const;
  // What shows a job these devices, and tells an `inspan` inside it that it is nested.
  const Environment& variables() const { return variables_; }
  // To be closed in this order.
  std::vector<int> fds() const;

 private:
  std::vector<Device> devices_;
  Environment variables_;
  // Waiters wake when the record goes, so it has to go after the locks.
  LockedRecord record_;
  std::vector<DeviceClaim> claims_;
};

// How many of one launcher's jobs are on each device, by its UUID.
using JobCounts = std::map<std::string, std::size_t>;

// One job's claim on the devices of a lease, which other jobs may share. The job is in `counts` for
// as long as this lives, and the lease ends with its last claim.
class JobClaim {
 public:
  // For a job that has the lease to itself.
  explicit JobClaim(Lease lease)
      : JobClaim(std::make_shared<Lease>(std::move(lease)), std::make_shared<JobCounts>()) {}
  JobClaim(std::shared_ptr<const Lease> lease, std::shared_ptr<JobCounts> counts);
  JobClaim(JobClaim&&) noexcept = default;
  JobClaim& operator=(JobClaim&&) = delete;
  ~JobClaim();

  const Lease& lease() const { return *lease_; }
  // For one more job on the same lease.
  JobClaim another() const { return {lease_, counts_}; }

 private:
  std::shared_ptr<const Lease> lease_;
  std::shared_ptr<JobCounts> counts_;
};

}  // namespace inspan
