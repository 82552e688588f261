#include "machine/lease/waiter.h"

#include <unistd.h>

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/lease/queue_policy.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

// A shorter wait may only be someone else's look at a lock.
constexpr auto blink = 20ms;

}  // namespace

Waiter::Waiter(const Pool& pool, LeaseRequest request)
    : pool_(pool),
      max_wait_(request.max_wait),
      ticket_{.pid = getpid(),
              .start_ticks = own_start_ticks(),
              .demand = request.demand,
              .command = std::move(request.command)},
      release_watch_(pool.folder()) {
  pool.require(ticket_.demand.count);
  avoid({});
  // Inside a job, whatever computes on its devices is that job's own business.
  if (pool.is_nested()) ticket_.demand.allow_busy = true;
}

std::optional<Lease> Waiter::try_acquire(std::chrono::milliseconds patience) {
  // Opened anew each time, so that we follow others to a new folder if this one is deleted.
  const LeaseFolder folder(pool_.folder());
  renew_ticket();
  auto choice = finder_.look(pool_, ticket_, patience);
  if (choice) last_ = std::move(*choice);
  auto lease = take_or_queue(folder);
  if (choice && !lease) release_watch_.attempt_failed();
  return lease;
}

std::optional<Lease> Waiter::try_acquire_another() {
  const LeaseFolder folder(pool_.folder());
  renew_ticket();
  last_ = choose_among(std::move(last_.states), pool_.machine(), folder, ticket_);
  return take_or_queue(folder);
}

void Waiter::avoid(const std::set<int>& indices) {
  ticket_.pool.clear();
  for (const auto& device : pool_.devices()) {
    if (!indices.contains(device.index)) ticket_.pool.push_back(device.uuid);
  }
  release_watch_.reset();
  if (!posted_) return;
  ticket_.id = random_id();
  posted_.emplace(post_ticket(LeaseFolder(pool_.folder()), ticket_));
}

void Waiter::renew_ticket() {
  if (posted_) return;
  ticket_.id = random_id();
  ticket_.since = WallClock::now();
}

std::optional<Lease> Waiter::take_or_queue(const LeaseFolder& folder) {
  if (auto lease = take(folder)) {
    leave();
    idle_since_.reset();
    release_watch_.reset();
    return lease;
  }
  if (!posted_) {
    ticket_.since = time_after(read_queue(folder), ticket_.since);
    posted_.emplace(post_ticket(folder, ticket_));
  }
  posted_->touch();
  return std::nullopt;
}

// A choice is good for one try.
std::optional<Lease> Waiter::take(const LeaseFolder& folder) {
  const auto devices = std::exchange(last_.chosen, {});
  if (devices.empty()) return std::nullopt;
  LeaseRecord record{.id = random_id(),
                     .pid = ticket_.pid,
                     .since = time_after(last_.ahead, WallClock::now()),
                     .command = ticket_.command};
  std::vector<DeviceClaim> claims;
  for (const auto& device : devices) {
    if (!claims.emplace_back(device.uuid, folder.try_hold(device.uuid)).lock) return std::nullopt;
    record.uuids.push_back(device.uuid);
  }
  LockedRecord posted = folder.post(lease_file_name(record.id), to_text(record));
  std::vector<Device> open;
  for (auto& state : last_.states) {
    open.push_back(state.device);
    if (std::ranges::count(record.uuids, state.device.uuid) > 0)
      state = {.device = state.device, .availability = Availability::leased, .lease = record};
  }
  Environment variables = pool_.variables_for(record.id, devices, open);
  return Lease(devices, std::move(variables), std::move(posted), std::move(claims));
}

void Waiter::watch(PollSet& events) const {
  if (!finder_.is_looking()) return release_watch_.watch(events);
  finder_.watch(events);
  events.wake_at(Clock::now() + 1s);
}

std::string Waiter::explain() const {
  const auto noun = noun_for(pool_.machine().kind());
  const auto kept = reservations(last_.states, last_.ahead);
  std::string obstacles;
  std::size_t free = 0;
  for (std::size_t i = 0; i < last_.states.size(); ++i) {
    const DeviceState& state = last_.states[i];
    if (std::ranges::count(ticket_.pool, state.device.uuid) == 0) continue;
    std::string why;
    if (kept[i] != nullptr) {
      why = fmt::format("is kept for {}, who came first (pid {}: {})", user_name(kept[i]->owner),
                        kept[i]->pid, shorten(kept[i]->command, 60));
    } else if (!has_memory_for(state, ticket_.demand)) {
      why = fmt::format("has less than {} free", format_bytes(ticket_.demand.min_memory));
    } else if (!can_take(state, ticket_)) {
      why = "is " + describe(state);
    }
    if (why.empty()) {
      ++free;
    } else {
      obstacles += fmt::format("\n{} {} {}", noun, state.device.index, why);
    }
  }
  return fmt::format("waiting for {}; {} of {} free{}", count_of(ticket_.demand.count, noun), free,
                     ticket_.pool.size(), obstacles);
}

void Waiter::wait_for_driver(Clock::duration waited, const Notify& notify) {
  // A driver that is merely slow is no reason to give up on GPUs that may be free.
  if (finder_.looking_for() < 5s) return;
  const std::string text = "waiting for the NVIDIA driver, which has not answered";
  if (max_wait_ && waited >= *max_wait_)
    throw Error("gave up after --max-wait {} of {}", format_duration(*max_wait_), text);
  if (std::exchange(last_explanation_, text) != text) notify(text);
}

void Waiter::keep_waiting(const Notify& notify) {
  const Instant now = Clock::now();
  const Instant since = idle_since_.value_or(now);
  idle_since_ = since;
  if (finder_.is_looking()) return wait_for_driver(now - since, notify);
  if (max_wait_) release_watch_.retry_by(since + std::max<Clock::duration>(*max_wait_, blink));
  if (now < since + blink) return;
  if (max_wait_ && now >= since + *max_wait_) {
    throw Error("gave up after --max-wait {} of {}", format_duration(*max_wait_), explain());
  }
  const std::size_t sound = std::ranges::count_if(last_.states, [&](const DeviceState& state) {
    // A nested job never waits for its own parent to leave a GPU that takes only one process.
    const bool is_parents = pool_.is_nested() && state.availability == Availability::busy &&
                            state.occupancy.mode == ComputeMode::exclusive_process;
    return state.availability != Availability::unavailable && !is_parents &&
           std::ranges::count(pool_.devices(), state.device.uuid, &Device::uuid) > 0;
  });
  if (sound >= ticket_.demand.count) {
    hopeless_at_ = now + 3s;
  } else if (now >= hopeless_at_) {
    throw Error("too few devices are still usable to go on {}", explain());
  }
  if (now < quiet_until_) return;
  const std::string text = explain();
  if (std::exchange(last_explanation_, text) == text) return;
  notify(text);
  quiet_until_ = now + 1min;
}

}  // namespace inspan
