#include "lease/pool.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "device/visibility.h"

namespace inspan {
namespace {

bool is_on_cpus(const std::optional<EnclosingLease>& lease) {
  return lease && !lease->record.uuids.empty() && is_core(lease->record.uuids.front());
}

std::optional<EnclosingLease> lease_to_share(const PoolOptions& options,
                                             const Environment& environment) {
  auto enclosing = find_enclosing_lease(environment);
  // A job on GPUs holds no cores, so one inside it that asks for cores leases them like anyone.
  if (options.cpu && !is_on_cpus(enclosing)) return std::nullopt;
  return enclosing;
}

template <typename Predicate>
std::vector<Device> those(std::vector<Device> devices, Predicate keep) {
  std::erase_if(devices, std::not_fn(keep));
  return devices;
}

}  // namespace

Pool::Pool(const PoolOptions& options, const Environment& environment)
    : enclosing_(lease_to_share(options, environment)),
      machine_(Machine::detect(options.cpu || is_on_cpus(enclosing_))),
      shared_folder_(LeaseFolder::default_path(environment)),
      devices_(machine_.devices()) {
  const auto& all = machine_.devices();
  if (enclosing_) {
    const auto& uuids = enclosing_->record.uuids;
    narrow(those(all, [&](const Device& d) { return std::ranges::count(uuids, d.uuid) > 0; }),
           "the lease of the enclosing job");
  }
  const auto visible = lookup(environment, "CUDA_VISIBLE_DEVICES");
  if (visible && machine_.kind() == DeviceKind::gpu) {
    narrow(visible_gpus(all, *visible), fmt::format("CUDA_VISIBLE_DEVICES=\"{}\"", *visible));
  }
  if (const auto& indices = options.indices) {
    for (const int index : *indices) {
      if (std::ranges::count(all, index, &Device::index) > 0) continue;
      throw Error("--devices names {} {}, but this machine has {}", noun_for(machine_.kind()),
                  index, all.empty() ? "none" : "only " + index_list(all));
    }
    narrow(those(all, [&](const Device& d) { return indices->contains(d.index); }), "--devices");
  }
  narrow(
      those(all,
            [&](const Device& d) { return d.memory.value_or(UINT64_MAX) >= options.min_memory; }),
      "--min-memory " + format_bytes(options.min_memory));
  for (const auto& device : devices_) {
    if (device.problem.empty()) continue;
    limits_.push_back(fmt::format("GPU {} is unavailable: {}", device.index, device.problem));
  }
  devices_ = those(devices_, [](const Device& device) { return device.problem.empty(); });
}

void Pool::narrow(const std::vector<Device>& allowed, const std::string& by) {
  const auto removed = std::erase_if(devices_, [&](const Device& device) {
    return std::ranges::count(allowed, device.index, &Device::index) == 0;
  });
  if (removed == 0) return;
  limits_.push_back(fmt::format(
      "{} leaves {}", by,
      devices_.empty() ? "none" : fmt::format("{} ({})", devices_.size(), index_list(devices_))));
}

void Pool::require(std::size_t count) const {
  if (count <= devices_.size()) return;
  std::string message =
      fmt::format("cannot lease {}: this machine has {}",
                  count_of(count, noun_for(machine_.kind())), machine_.devices().size());
  if (count <= machine_.devices().size()) message += ", but " + join(limits_, ", and ");
  if (devices_.empty() && machine_.kind() == DeviceKind::gpu) {
    message += "\npass --cpu to work without GPUs";
  }
  throw Error("{}", message);
}

Environment Pool::variables_for(const std::string& lease_id, std::span<const Device> devices,
                                std::span<const Device> all) const {
  Environment variables = nesting_variables(lease_id, enclosing_);
  variables["INSPAN_LEASE_DIR"] = shared_folder_;
  variables["INSPAN_DEVICE_COUNT"] = std::to_string(devices.size());
  variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  variables["CUDA_VISIBLE_DEVICES"] =
      machine_.kind() == DeviceKind::gpu ? visibility_of(all, devices) : "";
  return variables;
}

}  // namespace inspan
