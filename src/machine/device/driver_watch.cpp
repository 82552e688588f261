#include "machine/device/driver_watch.h"

#include <algorithm>

#include "base/error.h"

namespace inspan {

void DriverWatch::watch(PollSet& events) const {
  reader_.watch(events);
  if (!reader_.is_busy()) events.wake_at(next_read_);
}

bool DriverWatch::poll(std::chrono::milliseconds patience) {
  if (!reader_.is_busy() && Clock::now() >= next_read_) {
    next_read_ = Clock::now() + interval_;
    reader_.start([known = machine_, cpu = cpu_] {
      Machine machine = known ? *known : Machine::detect(cpu);
      const auto is_sound = [](const Device& device) { return device.problem.empty(); };
      if (known && !std::ranges::all_of(machine.devices(), is_sound)) machine.rescan();
      return std::pair(machine, machine.read(SensorSet::for_training));
    });
  }
  try {
    auto answer = reader_.take(patience);
    if (!answer) return false;
    machine_ = std::move(answer->first);
    readings_ = std::move(answer->second);
    error_.clear();
  } catch (const Error& error) {
    error_ = error.what();
    readings_.reset();
    next_read_ = Clock::now() + 5s;
  }
  return true;
}

std::string DriverWatch::problem() const {
  if (reader_.busy_for() < 2s) return error_.substr(0, error_.find('\n'));
  return "the NVIDIA driver has not answered for " + format_duration(reader_.busy_for());
}

}  // namespace inspan
