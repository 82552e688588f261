#pragma once

#include <optional>
#include <string>

#include "machine/device/machine.h"
#include "machine/os/background.h"

namespace inspan {

// Reads the devices again and again for a poll loop, which a slow or hung driver never holds up.
class DriverWatch {
 public:
  // `cpu` is as for Machine::detect.
  DriverWatch(bool cpu, Clock::duration interval) : cpu_(cpu), interval_(interval) {}

  void watch(PollSet& events) const;
  // Whether there is news. Waits up to `patience` for it.
  bool poll(std::chrono::milliseconds patience = 0ms);

  // Absent before the first answer, and while the driver is broken. They may be old.
  const std::optional<Readings>& readings() const { return readings_; }
  // Why there are no fresh readings; empty if there are, or if it is too early to say.
  std::string problem() const;

 private:
  bool cpu_;
  Clock::duration interval_;
  Instant next_read_;
  std::optional<Machine> machine_;
  std::optional<Readings> readings_;
  std::string error_;
  Background<std::pair<Machine, Readings>> reader_;
};

}  // namespace inspan
