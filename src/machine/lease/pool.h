#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/device/machine.h"
#include "machine/lease/nesting.h"

namespace inspan {

struct PoolOptions {
  bool cpu = false;
  std::optional<std::set<int>> indices;
  Bytes min_memory = 0;
  Bytes share = 0;
  std::optional<Restriction> launcher_gpus;  // a list on the command's own launcher
  // That launcher can only name GPUs by number, and a GPU that is lost anywhere shifts the numbers.
  bool needs_numbers = false;
  // The script or notebook that waits for us. What it holds on a GPU does not make that busy.
  int caller = 0;
};

// The devices that this process may lease: the machine's, narrowed by the options, by an inherited
// CUDA_VISIBLE_DEVICES, and by the lease of the job that it runs in. Where it can, it opens no
// other device.
class Pool {
 public:
  Pool(const PoolOptions& options, const Environment& environment);

  const Machine& machine() const { return machine_; }
  const std::vector<Device>& devices() const { return devices_; }
  bool is_nested() const { return enclosing_.has_value(); }
  // What the enclosing job has of each GPU, or 0 if that is all of it.
  Bytes enclosing_share() const { return enclosing_ ? enclosing_->record.share : 0; }
  int caller() const { return caller_; }
  // Where its leases are kept.
  const Path& folder() const { return enclosing_ ? enclosing_->folder : shared_folder_; }

  // Leaves out the GPUs that take only one process. `cause` would put several on each.
  void need_sharing(const std::string& cause);
  // Throws if so many devices could never be had at once.
  void require(std::size_t count) const;

  // What shows a job its devices, and tells an `inspan` inside it that it is nested. `open` are the
  // machine's open devices as they are now.
  Environment variables_for(const std::string& lease_id, std::span<const Device> devices,
                            std::span<const Device> open) const;

 private:
  void narrow_by_index(const PoolOptions& options, const Environment& environment);
  void narrow_for_share(Bytes share);
  void narrow(const std::function<bool(const Device&)>& keeps, const std::string& by);

  std::optional<EnclosingLease> enclosing_;
  Machine machine_;
  Path shared_folder_;
  int caller_;
  std::vector<Device> devices_;
  std::vector<std::string> limits_;  // what narrowed the pool, for messages
};

}  // namespace inspan
