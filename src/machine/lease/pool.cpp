#include "machine/lease/pool.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"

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

bool is_sound(const Device& device) {
  return device.problem.empty();
}

}  // namespace

Pool::Pool(const PoolOptions& options, const Environment& environment)
    : enclosing_(lease_to_share(options, environment)),
      machine_(options.cpu || is_on_cpus(enclosing_)),
      shared_folder_(LeaseFolder::default_path(environment)),
      caller_(options.caller) {
  for (const int index : options.indices.value_or(std::set<int>())) {
    const auto& all = machine_.indices();
    if (std::ranges::count(all, index) > 0) continue;
    throw Error("--devices names {} {}, but this machine has {}", noun_for(machine_.kind()), index,
                all.empty() ? "none" : fmt::format("only {}", fmt::join(all, ",")));
  }
  narrow_by_index(options, environment);
  machine_.open(indices_of(devices_));
  // A GPU that CUDA leaves out changes what the numbers in its variables mean.
  if (options.needs_numbers || machine_.driver().needs_all_open(environment) ||
      !std::ranges::all_of(machine_.devices(), is_sound)) {
    machine_.open(machine_.indices());
  }
  narrow_by_index(options, environment);
  if (enclosing_) {
    const auto& uuids = enclosing_->record.uuids;
    narrow([&](const Device& device) { return std::ranges::count(uuids, device.uuid) > 0; },
           "the lease of the enclosing job");
  }
  narrow([&](const Device& d) { return d.memory.value_or(UINT64_MAX) >= options.min_memory; },
         "--min-memory " + format_bytes(options.min_memory));
  std::erase_if(devices_, [&](const Device& device) {
    const std::string reason = why_unavailable(device.problem, device.mode);
    if (!reason.empty())
      limits_.push_back(fmt::format("GPU {} is unavailable: {}", device.index, reason));
    return !reason.empty();
  });
  if (options.share > 0 && machine_.kind() == DeviceKind::gpu) narrow_for_share(options.share);
}

void Pool::narrow_for_share(Bytes share) {
  const std::string cause = "--memory " + format_bytes(share);
  if (enclosing_share() > 0 && share > enclosing_share()) {
    throw Error("cannot lease {} of a GPU: the enclosing job has only {}", format_bytes(share),
                format_bytes(enclosing_share()));
  }
  Bytes largest = 0;
  for (const Device& device : devices_) largest = std::max(largest, device.memory.value_or(0));
  if (!devices_.empty() && share > largest) {
    throw Error("cannot lease {} of a GPU: {}", format_bytes(share),
                largest > 0 ? "the largest has " + format_bytes(largest)
                            : "the driver does not tell how much memory they have");
  }
  narrow([&](const Device& device) { return device.memory >= share; }, cause);
  need_sharing(cause);
}

// Starts from all devices, and needs none of them to be open.
void Pool::narrow_by_index(const PoolOptions& options, const Environment& environment) {
  limits_.clear();
  devices_.clear();
  for (const int index : machine_.indices()) {
    const auto open = std::ranges::find(machine_.devices(), index, &Device::index);
    devices_.push_back(open != machine_.devices().end() ? *open : Device{.index = index});
  }
  const auto restrict_to = [&](const std::set<int>& indices, const std::string& by) {
    narrow([&](const Device& device) { return indices.contains(device.index); }, by);
  };
  // Inside a job, the variable is that job's own, and only repeats its lease.
  if (const auto inherited = machine_.driver().restriction(environment, devices_)) {
    const bool is_lease =
        enclosing_ && inherited->visible.size() == enclosing_->record.uuids.size();
    restrict_to(inherited->visible,
                is_lease ? "the lease of the enclosing job" : inherited->setting);
  }
  if (options.indices) restrict_to(*options.indices, "--devices");
  if (options.launcher_gpus && machine_.kind() == DeviceKind::gpu)
    restrict_to(options.launcher_gpus->visible, options.launcher_gpus->setting);
}

void Pool::narrow(const std::function<bool(const Device&)>& keeps, const std::string& by) {
  if (std::erase_if(devices_, std::not_fn(keeps)) == 0) return;
  limits_.push_back(fmt::format(
      "{} leaves {}", by,
      devices_.empty() ? "none" : fmt::format("{} ({})", devices_.size(), index_list(devices_))));
}

void Pool::need_sharing(const std::string& cause) {
  narrow(
      [](const Device& device) { return device.mode != ComputeMode::exclusive_process; },
      fmt::format("{} puts several processes on a GPU, which exclusive-process mode forbids; that",
                  cause));
}

void Pool::require(std::size_t count) const {
  if (count <= devices_.size()) return;
  std::string message =
      fmt::format("cannot lease {}: this machine has {}",
                  count_of(count, noun_for(machine_.kind())), machine_.indices().size());
  if (count <= machine_.indices().size()) message += ", but " + join(limits_, ", and ");
  if (devices_.empty() && machine_.kind() == DeviceKind::gpu) {
    message += "\npass --cpu to work without GPUs";
  }
  throw Error("{}", message);
}

Environment Pool::variables_for(const std::string& lease_id, std::span<const Device> devices,
                                std::span<const Device> open) const {
  Environment variables = nesting_variables(lease_id, enclosing_);
  variables["INSPAN_LEASE_DIR"] = shared_folder_;
  variables["INSPAN_DEVICE_COUNT"] = std::to_string(devices.size());
  variables.merge(machine_.driver().variables_for(devices, open));
  return variables;
}

}  // namespace inspan
