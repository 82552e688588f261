#include "lease/pool.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "device/visibility.h"
#include "os/host.h"

namespace inspan {
namespace {

bool is_on_cpus(const std::optional<EnclosingLease>& lease) {
  return lease && !lease->record.uuids.empty() && lease->record.uuids.front().starts_with("CPU-");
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
      folder_(enclosing_ ? enclosing_->folder : shared_folder_),
      release_watch_(folder_),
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

std::optional<Lease> Pool::try_acquire(const LeaseRequest& request) {
  // Opened anew each time, so that we follow others to a new folder if this one is deleted.
  const LeaseFolder folder(folder_);
  last_seen_ = survey(machine_, folder, devices_);
  for (auto& state : last_seen_) {
    // Inside a job, whatever computes on its devices is that job's own business.
    if (enclosing_ && state.availability == Availability::busy) {
      state.availability = Availability::free;
    }
  }
  auto lease = take(folder, request);
  if (lease) {
    waiting_since_.reset();
  } else {
    waiting_since_ = waiting_since_.value_or(Clock::now());
    release_watch_.attempt_failed();
  }
  return lease;
}

std::optional<Lease> Pool::take(const LeaseFolder& folder, const LeaseRequest& request) {
  const auto free = std::ranges::count(last_seen_, Availability::free, &DeviceState::availability);
  if (std::cmp_less(free, request.devices)) return std::nullopt;

  LeaseRecord record{
      .id = random_id(), .pid = getpid(), .since = WallClock::now(), .command = request.command};
  std::vector<Device> devices;
  std::vector<Fd> locks;
  for (const auto& state : last_seen_) {
    if (state.availability != Availability::free || locks.size() == request.devices) continue;
    if (Fd lock = folder.try_hold(state.device.uuid)) {
      locks.push_back(std::move(lock));
      devices.push_back(state.device);
      record.uuids.push_back(state.device.uuid);
    }
  }
  if (locks.size() < request.devices) return std::nullopt;

  machine_.rescan();
  Environment variables = nesting_variables(record.id, enclosing_);
  variables["INSPAN_LEASE_DIR"] = shared_folder_;
  variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  variables["CUDA_VISIBLE_DEVICES"] =
      machine_.kind() == DeviceKind::gpu ? visibility_of(machine_.devices(), devices) : "";
  return Lease(std::move(devices), std::move(variables),
               folder.post(lease_file_name(record.id), to_text(record)), std::move(locks));
}

void Pool::explain_wait(const LeaseRequest& request, const Notify& notify) {
  const Instant now = Clock::now();
  if (!waiting_since_ || now < std::max(*waiting_since_ + 20ms, quiet_until_)) return;
  const auto noun = noun_for(machine_.kind());
  std::string text =
      fmt::format("waiting for {}; {} of {} free", count_of(request.devices, noun),
                  std::ranges::count(last_seen_, Availability::free, &DeviceState::availability),
                  last_seen_.size());
  for (const auto& state : last_seen_) {
    if (state.availability == Availability::free) continue;
    text += fmt::format("\n{} {} is {}", noun, state.device.index, describe(state));
  }
  if (text == last_explanation_) return;
  notify(text);
  last_explanation_ = text;
  quiet_until_ = now + 5min;
}

Lease Pool::acquire(const LeaseRequest& request, const Notify& notify) {
  require(request.devices);
  const Instant start = Clock::now();
  for (;;) {
    if (auto lease = try_acquire(request)) {
      if (!last_explanation_.empty()) {
        notify(fmt::format("leased {} {} after {}", noun_for(machine_.kind()),
                           index_list(lease->devices()), format_duration(Clock::now() - start)));
      }
      return std::move(*lease);
    }
    explain_wait(request, notify);
    do {
      PollSet events;
      watch(events);
      events.wait();
    } while (!is_worth_retrying());
  }
}

}  // namespace inspan
