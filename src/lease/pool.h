#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "device/machine.h"
#include "lease/device_state.h"
#include "lease/lease.h"
#include "lease/nesting.h"
#include "lease/release_watch.h"

namespace inspan {

struct PoolOptions {
  bool cpu = false;
  std::optional<std::set<int>> indices;
};

struct LeaseRequest {
  std::size_t devices = 1;
  std::string command;  // shown to other users
};

// The devices that this process may lease: the machine's, narrowed by the options, by an inherited
// CUDA_VISIBLE_DEVICES, and by the lease of the job that it runs in.
class Pool {
 public:
  Pool(const PoolOptions& options, const Environment& environment);

  const Machine& machine() const { return machine_; }
  const std::vector<Device>& devices() const { return devices_; }
  bool is_nested() const { return enclosing_.has_value(); }

  // Throws if so many devices could never be had at once.
  void require(std::size_t count) const;

  // Takes all that are asked for or none. Never blocks.
  std::optional<Lease> try_acquire(const LeaseRequest& request);

  // For event loops, after `try_acquire` has failed.
  void watch(PollSet& events) const { release_watch_.watch(events); }
  bool is_worth_retrying() { return release_watch_.is_due(); }
  // Says what is in the way, if that is news and the wait is more than a blink.
  void explain_wait(const LeaseRequest& request, const Notify& notify);

  // Blocks until the devices are ours.
  Lease acquire(const LeaseRequest& request, const Notify& notify);

 private:
  void narrow(const std::vector<Device>& allowed, const std::string& by);
  std::optional<Lease> take(const LeaseFolder& folder, const LeaseRequest& request);

  std::optional<EnclosingLease> enclosing_;
  Machine machine_;
  Path shared_folder_;
  Path folder_;
  ReleaseWatch release_watch_;
  std::vector<Device> devices_;
  std::vector<std::string> limits_;  // what narrowed the pool, for messages
  std::vector<DeviceState> last_seen_;
  std::optional<Instant> waiting_since_;
  std::string last_explanation_;
  Instant quiet_until_;
};

}  // namespace inspan
