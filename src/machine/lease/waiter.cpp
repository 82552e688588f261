#include "machine/lease/waiter.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/lease/queue_order.h"
#include "machine/lease/queue_policy.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

// A shorter wait may only be someone else's look at a lock.
constexpr auto blink = 20ms;

}  // namespace

Ticket wish_for(const Pool& pool, const LeaseRequest& request) {
  pool.require(request.demand.count);
  Ticket wish{.demand = request.demand, .command = request.command};
  for (const auto& device : pool.devices()) wish.pool.push_back(device.uuid);
  // Inside a job, whatever computes on its devices is that job's own business.
  if (pool.is_nested()) wish.demand.allow_busy = true;
  if (pool.machine().kind() == DeviceKind::cpu) wish.demand.share = 0;
  return wish;
}

Waiter::Waiter(const Pool& pool, LeaseRequest request, QueuePlace& place)
    : pool_(pool),
      request_(std::move(request)),
      place_(place),
      release_watch_(pool.folder()),
      upkeep_(pool.folder(), pool.machine().kind(), !pool.is_nested()) {
  Ticket wish = wish_for(pool, request_);
  request_.demand = wish.demand;
  place.ask_for(wish.demand, std::move(wish.pool));
  if (place.has_joined()) idle_since_ = place.joined_at();
  hopeless_at_ = Clock::now() + 3s;
  // Behind another in its line, a look could only tell it what it waits for.
  if (!place.is_first_in_line()) release_watch_.attempt_failed(false);
}

std::shared_ptr<Lease> Waiter::try_acquire(std::chrono::milliseconds patience) {
  place_.renew();
  auto choice = finder_.look(pool_, place_.ticket(), patience);
  if (choice) last_ = std::move(*choice);
  auto lease = take_or_queue();
  if (choice && !lease) release_watch_.attempt_failed(place_.is_first_in_line());
  return lease;
}

std::shared_ptr<Lease> Waiter::try_acquire_another() {
  place_.renew();
  last_ = choose_among(std::move(last_.states), pool_.machine(), LeaseFolder(pool_.folder()),
                       place_.ticket());
  return take_or_queue();
}

void Waiter::avoid(const std::set<int>& indices) {
  std::vector<std::string> uuids;
  for (const auto& device : pool_.devices()) {
    if (!indices.contains(device.index)) uuids.push_back(device.uuid);
  }
  place_.ask_for(place_.ticket().demand, std::move(uuids));
  release_watch_.reset();
}

void Waiter::want_whole(bool whole) {
  Demand demand = request_.demand;
  if (whole) demand.share = 0;
  if (demand.share == place_.ticket().demand.share) return;
  place_.ask_for(demand, place_.ticket().pool);
  release_watch_.reset();
}

void Waiter::leave() {
  place_.leave();
  if (const auto since = std::exchange(idle_since_, std::nullopt))
    upkeep_.note_wait(Clock::now() - *since);
}

std::shared_ptr<Lease> Waiter::take_or_queue() {
  // A choice is good for one try.
  const auto devices = std::exchange(last_.chosen, {});
  if (auto lease = devices.empty() ? nullptr : despite_cleaner([&] { return take(devices); })) {
    leave();
    release_watch_.reset();
    upkeep_.add(lease);
    return lease;
  }
  place_.join();
  place_.agree_with(last_.queue);
  return nullptr;
}

std::shared_ptr<Lease> Waiter::take(const std::vector<Device>& devices) {
  const LeaseFolder folder(pool_.folder());
  const Ticket& ticket = place_.ticket();
  LeaseRecord record{.id = random_id(),
                     .owner = ticket.owner,
                     .pid = ticket.pid,
                     .since = time_after(last_.queue, WallClock::now()),
                     .command = ticket.command,
                     .share = ticket.demand.share,
                     .job = request_.job};
  std::vector<DeviceClaim> claims;
  ClaimTable table(folder.path());
  for (const auto& device : devices) {
    const auto& claim =
        claims.emplace_back(device.uuid, folder.try_hold(device.uuid, record.share > 0));
    if (!claim.lock || !table.try_claim(device.uuid, record.share, device.memory.value_or(0)))
      return nullptr;
    record.uuids.push_back(device.uuid);
  }
  LockedRecord posted = folder.post(lease_file_name(record.id), to_text(record));
  // With no start time, it does not count as suspended when we are.
  const auto marker = [&] {
    const WallTime place = (last_.queue.empty() ? record.since : last_.queue.front().place) - 1s;
    return post_share_marker(folder, {.id = record.id,
                                      .pid = ticket.pid,
                                      .demand = {.count = devices.size(), .allow_busy = true},
                                      .pool = record.uuids,
                                      .command = "(runs on a share) " + ticket.command,
                                      .place = place});
  };
  LockedRecord posted_marker = record.share > 0 ? marker() : LockedRecord();
  note_lease(folder, record);
  std::vector<Device> open;
  for (const auto& state : last_.states) open.push_back(state.device);
  return std::make_shared<Lease>(
      Lease::Parts{.devices = devices,
                   .variables = pool_.variables_for(record.id, devices, open),
                   .folder = folder.path(),
                   .id = record.id,
                   .share = record.share,
                   .record = std::move(posted),
                   .marker = std::move(posted_marker),
                   .claims = std::move(claims),
                   .table = std::move(table),
                   .activity = {folder.path(), record.id}});
}

// In what we know of the devices, and as our user's turn.
void Waiter::note_lease(const LeaseFolder& folder, const LeaseRecord& record) {
  for (auto& state : last_.states) {
    if (std::ranges::count(record.uuids, state.device.uuid) == 0) continue;
    if (record.share == 0) state = {.device = state.device, .lease = record};
    if (record.share > 0) state.shares.push_back({record});
    state.shared += record.share;
    state.availability = Availability::leased;
  }
  const Ticket& ticket = place_.ticket();
  const auto is_own_and_later = [&](const Ticket& other) {
    return other.owner == ticket.owner && other.rank > ticket.rank;
  };
  if (std::ranges::any_of(last_.queue, is_own_and_later))
    note_turn(folder, {.rank = ticket.rank.value_or(0), .time = record.since});
}

bool Waiter::is_worth_retrying() {
  place_.poll();
  if (place_.take_move()) release_watch_.reset();
  return !place_.is_asleep() && (finder_.is_looking() || release_watch_.is_due());
}

void Waiter::watch(PollSet& events) const {
  place_.watch(events);
  if (place_.is_asleep()) return;
  if (!finder_.is_looking()) return release_watch_.watch(events);
  finder_.watch(events);
  events.wake_at(Clock::now() + 1s);
}

std::string Waiter::explain() const {
  const Ticket& ticket = place_.ticket();
  const auto noun = noun_for(pool_.machine().kind());
  const auto kept = reservations(last_.states, last_.ahead());
  std::string obstacles;
  std::size_t free = 0;
  for (std::size_t i = 0; i < last_.states.size(); ++i) {
    const DeviceState& state = last_.states[i];
    if (std::ranges::count(ticket.pool, state.device.uuid) == 0) continue;
    std::string why;
    if (kept[i] != nullptr) {
      why = fmt::format("is kept for {}, who came first (pid {}: {})", user_name(kept[i]->owner),
                        kept[i]->pid, shorten(kept[i]->command, 60));
    } else if (!has_memory_for(state, ticket.demand)) {
      why = fmt::format("has less than {} free", format_bytes(ticket.demand.min_memory));
    } else if (!state.is_shared() && state.availability != Availability::leased &&
               state.room() < ticket.demand.share) {
      why = fmt::format("has only {} left", format_bytes(state.room()));
    } else if (!can_take(state, ticket)) {
      why = "is " + describe(state);
    }
    if (why.empty()) {
      ++free;
    } else {
      obstacles += fmt::format("\n{} {} {}", noun, state.device.index, why);
    }
  }
  return fmt::format("waiting for {}; {} of {} free{}", describe(ticket.demand, noun), free,
                     ticket.pool.size(), obstacles);
}

void Waiter::wait_for_driver(Clock::duration waited, const Notify& notify) {
  // A driver that is merely slow is no reason to give up on GPUs that may be free.
  if (finder_.looking_for() < 5s) return;
  const std::string text = "waiting for the NVIDIA driver, which has not answered";
  if (request_.max_wait && waited >= *request_.max_wait)
    throw Error("gave up after --max-wait {} of {}", format_duration(*request_.max_wait), text);
  if (std::exchange(last_explanation_, text) != text) notify(text);
}

void Waiter::keep_waiting(const Notify& notify) {
  const Instant now = Clock::now();
  const Instant since = idle_since_.value_or(now);
  idle_since_ = since;
  if (finder_.is_looking()) return wait_for_driver(now - since, notify);
  if (request_.max_wait)
    release_watch_.retry_by(since + std::max<Clock::duration>(*request_.max_wait, blink));
  if (now < since + blink) return;
  if (request_.max_wait && now >= since + *request_.max_wait) {
    throw Error("gave up after --max-wait {} of {}", format_duration(*request_.max_wait),
                explain());
  }
  const std::size_t sound = std::ranges::count_if(last_.states, [&](const DeviceState& state) {
    // A nested job never waits for its own parent to leave a GPU that takes only one process.
    const bool is_parents = pool_.is_nested() && state.availability == Availability::busy &&
                            state.occupancy.mode == ComputeMode::exclusive_process;
    return state.availability != Availability::unavailable && !is_parents &&
           std::ranges::count(pool_.devices(), state.device.uuid, &Device::uuid) > 0;
  });
  if (sound >= request_.demand.count) {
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
