#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/machine.h"
#include "lease/nesting.h"

namespace inspan {

struct PoolOptions {
  bool cpu = false;
  std::optional<std::set<int>> indices;
  Bytes min_memory = 0;
};

// The devices that this process may lease: the machine's, narrowed by the options, by an inherited
// CUDA_VISIBLE_DEVICES, and by the lease of the job that it runs in.
class Pool {
 public:
  Pool(const PoolOptions& options, const Environment& environment);

  const Machine& machine() const { return machine_; }
  const std::vector<Device>& devices() const { return devices_; }
  bool is_nested() const { return enclosing_.has_value(); }
  // Where its leases are kept.
  const Path& folder() const { return enclosing_ ? enclosing_->folder : shared_folder_; }

  // Throws if so many devices could never be had at once.
  void require(std::size_t count) const;

  // What shows a job its devices, and tells an `inspan` inside it that it is nested. `all` are the
  // machine's devices as they are now.
  Environment variables_for(const std::string& lease_id, std::span<const Device> devices,
                            std::span<const Device> all) const;

 private:
  void narrow(const std::vector<Device>& allowed, const std::string& by);

  std::optional<EnclosingLease> enclosing_;
  Machine machine_;
  Path shared_folder_;
  std::vector<Device> devices_;
  std::vector<std::string> limits_;  // what narrowed the pool, for messages
};

}  // namespace inspan
