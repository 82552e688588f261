#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "machine/device/device.h"
#include "machine/lease/lease_folder.h"
#include "machine/os/environment.h"

namespace inspan {

// The exclusive right to some devices. It ends when this object, and every process that inherited
// `fds()`, is gone.
class Lease {
 public:
  Lease(std::vector<Device> devices, Environment variables, LockedRecord record,
        std::vector<Fd> locks)
      : devices_(std::move(devices)),
        variables_(std::move(variables)),
        record_(std::move(record)),
        locks_(std::move(locks)) {}

  const std::vector<Device>& devices() const { return devices_; }

  // What shows a job these devices, and tells an `inspan` inside it that it is nested.
  const Environment& variables() const { return variables_; }

  // To be closed in this order.
  std::vector<int> fds() const {
    std::vector<int> all;
    for (const auto& lock : locks_) all.push_back(lock.get());
    for (const int fd : record_.fds()) all.push_back(fd);
    return all;
  }

 private:
  std::vector<Device> devices_;
  Environment variables_;
  // Waiters wake when the record goes, so it has to go after the locks.
  LockedRecord record_;
  std::vector<Fd> locks_;
};

// It ends with the last job that has it.
using SharedLease = std::shared_ptr<const Lease>;

}  // namespace inspan
