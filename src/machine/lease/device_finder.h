#pragma once

#include <optional>
#include <vector>

#include "machine/lease/device_state.h"
#include "machine/lease/pool.h"
#include "machine/lease/ticket.h"
#include "machine/os/background.h"

namespace inspan {

// What a waiter finds when it looks for devices.
struct DeviceChoice {
  std::vector<Ticket> queue;  // empty if it could take no device anyway
  std::size_t ahead_count = 0;
  std::vector<DeviceState> states;
  std::vector<Device> chosen;  // empty unless it may take all that it asks for
  Instant seen_at;

  std::span<const Ticket> ahead() const { return std::span(queue).first(ahead_count); }
};

// Chooses among `states` for `ticket`, behind those who are in the queue now.
DeviceChoice choose_among(std::vector<DeviceState> states, const Machine& machine,
                          const LeaseFolder& folder, const Ticket& ticket);

// Looks at the queue, the locks and the driver. With GPUs it does so on another thread, so that a
// driver that hangs leaves the caller free to take signals and to carry its jobs' output.
class DeviceFinder {
 public:
  // Absent if the driver has not answered within `patience`. Later calls then wait no more, and
  // give that answer once it is there.
  std::optional<DeviceChoice> look(const Pool& pool, const Ticket& ticket,
                                   std::chrono::milliseconds patience);

  bool is_looking() const { return work_.is_busy(); }
  Clock::duration looking_for() const { return work_.busy_for(); }
  void watch(PollSet& events) const { work_.watch(events); }

 private:
  Background<DeviceChoice> work_;
};

}  // namespace inspan
