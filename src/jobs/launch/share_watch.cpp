#include "jobs/launch/share_watch.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "jobs/diagnose/misuse.h"
#include "machine/os/background.h"

namespace inspan {

void ShareWatch::note_neighbours(const DeviceState& state) {
  const int index = state.device.index;
  const auto note = [&](const std::string& who, std::string text) {
    excesses_[fmt::format("{} {}", who, index)] = {std::move(text), Clock::now()};
  };
  for (const HeldShare& share : state.shares) {
    if (share.lease.id == id_) continue;
    had_neighbours_ = true;
    if (!share.is_outgrown()) continue;
    note(share.lease.id,
         fmt::format("a neighbour {}: {}", describe_excess(index, share.taken(), share.lease.share),
                     describe(share.lease)));
  }
  if (state.outsiders > 0U)
    note("", fmt::format("processes outside Inspan hold {} of GPU {}",
                         format_bytes(state.outsiders.value_or(0)), index));
  std::erase_if(excesses_,
                [](const auto& each) { return Clock::now() > each.second.second + 1min; });
}

std::optional<std::string> ShareWatch::look(const GpuReading& gpu, Bytes held) {
  try {
    const Device& device = *std::ranges::find(devices_, gpu.index, &Device::index);
    note_neighbours(survey(device, gpu.occupancy, LeaseFolder(folder_)));
  } catch (const Error&) {
    had_neighbours_ = true;  // for all we know
  }
  if (held <= share_) return std::nullopt;
  if (!std::exchange(own_excess_, describe_excess(gpu.index, held, share_)).empty())
    return std::nullopt;
  return fmt::format("this job {}\n{}", own_excess_, keep_to_share);
}

std::string ShareWatch::blame(const Machine& machine) {
  try {
    Background<std::vector<DeviceState>> work;
    work.start([machine, devices = devices_, folder = folder_] {
      Readings readings;
      for (const Device& device : devices)
        readings.devices.push_back({device, machine.driver().occupancy(device.index, Detail::all)});
      return survey(readings, LeaseFolder(folder));
    });
    for (const auto& state : work.take(1s).value_or(std::vector<DeviceState>()))
      note_neighbours(state);
  } catch (const std::exception&) {
    had_neighbours_ = true;
  }
  std::vector<std::string> lines;
  for (const auto& [key, excess] : excesses_) lines.push_back(excess.first);
  if (!own_excess_.empty())
    lines.push_back("this job had outgrown its own share: it " + own_excess_);
  if (lines.empty())
    lines.push_back(fmt::format("its share is {}, and no neighbour was seen to outgrow its own",
                                format_bytes(share_)));
  return join(lines, "\n");
}

}  // namespace inspan
