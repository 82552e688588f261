#pragma once

#include <map>
#include <string>
#include <vector>

#include "jobs/diagnose/sample.h"
#include "machine/device/machine.h"
#include "machine/lease/device_state.h"
#include "machine/lease/lease.h"

namespace inspan {

// Watches who keeps to their share, on the GPUs that a job shares.
class ShareWatch {
 public:
  explicit ShareWatch(const Lease& lease)
      : devices_(lease.devices()),
        folder_(lease.folder()),
        id_(lease.id()),
        share_(lease.share()) {}

  // `held` is what the job's own processes hold there. Returns a warning, the first time that this
  // is more than its share.
  std::optional<std::string> look(const GpuReading& gpu, Bytes held);
  // Once the job has run out of memory: who has outgrown a share. It asks the driver once more, and
  // waits for that only a moment.
  std::string blame(const Machine& machine);
  bool had_neighbours() const { return had_neighbours_; }

 private:
  void note_neighbours(const DeviceState& state);

  std::vector<Device> devices_;
  Path folder_;
  std::string id_;
  Bytes share_;
  std::string own_excess_;
  bool had_neighbours_ = false;
  // By lease and GPU, with when it was last seen. A neighbour may have ended by the time of blame.
  std::map<std::string, std::pair<std::string, Instant>> excesses_;
};

}  // namespace inspan
