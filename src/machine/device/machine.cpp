#include "machine/device/machine.h"

#include <algorithm>
#include <future>
#include <map>
#include <mutex>

#include "machine/os/cores.h"

namespace inspan {

struct Machine::Distances {
  std::once_flag measured;
  std::map<std::pair<int, int>, int> by_pair;
};

Machine::Machine(bool cpu)
    : driver_(cpu ? nullptr : load_nvidia_driver()), core_count_(usable_cores().size()) {
  if (!driver_) driver_ = core_driver();
  indices_ = driver_->indices();
}

Machine Machine::detect(bool cpu) {
  Machine machine(cpu);
  machine.open(machine.indices_);
  return machine;
}

void Machine::open(std::span<const int> indices) {
  std::vector<Device> added;
  for (const int index : indices) {
    if (std::ranges::count(devices_, index, &Device::index) == 0) added.push_back({.index = index});
  }
  ask_at_once(added.size(), [&](std::size_t i) { added[i] = driver_->open(added[i].index); });
  devices_.insert(devices_.end(), added.begin(), added.end());
  std::ranges::sort(devices_, {}, &Device::index);
  distances_ = std::make_shared<Distances>();
}

void Machine::rescan() {
  indices_ = driver_->indices();
  devices_.clear();
  open(indices_);
}

void Machine::ask_at_once(std::size_t count, const std::function<void(std::size_t)>& work) const {
  // A thread costs more than a quick answer does.
  const auto is_quick = [&](std::size_t i) {
    const Instant start = Clock::now();
    work(i);
    return Clock::now() < start + 2ms;
  };
  std::size_t next = 0;
  bool was_quick = *is_quick_;
  while (next < count && (was_quick || kind() == DeviceKind::cpu || count == 1))
    was_quick = is_quick(next++);
  // Where no thread is to be had, the second policy does the work here.
  std::vector<std::future<bool>> answers;
  for (; next < count; ++next)
    answers.push_back(std::async(std::launch::async | std::launch::deferred, is_quick, next));
  const auto slow = std::ranges::count_if(answers, [](auto& answer) { return !answer.get(); });
  *is_quick_ = answers.empty() ? was_quick : 2 * slow < std::ssize(answers);
}

Readings Machine::read(SensorSet set) const {
  Readings readings{.kind = kind(), .driver_version = driver_->versions().driver};
  readings.devices.resize(devices_.size());
  ask_at_once(devices_.size(), [&](std::size_t i) {
    const int index = devices_[i].index;
    readings.devices[i] = {devices_[i], driver_->occupancy(index, Detail::all),
                           driver_->sensors(index, set)};
  });
  return readings;
}

int Machine::distance(const Device& a, const Device& b) const {
  if (kind() == DeviceKind::cpu) return 0;
  auto& by_pair = distances_->by_pair;
  std::call_once(distances_->measured, [&] {
    std::vector<decltype(by_pair.begin())> pairs;
    for (const auto& low : devices_) {
      for (const auto& high : devices_) {
        if (low.index < high.index)
          pairs.push_back(by_pair.try_emplace({low.index, high.index}).first);
      }
    }
    ask_at_once(pairs.size(), [&](std::size_t i) {
      pairs[i]->second = driver_->distance(pairs[i]->first.first, pairs[i]->first.second);
    });
  });
  return by_pair.at(std::minmax(a.index, b.index));
}

}  // namespace inspan
