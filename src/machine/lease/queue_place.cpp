#include "machine/lease/queue_place.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"
#include "machine/lease/queue_order.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

// Sizes within a factor of two stand in one line, so that lines stay few.
std::string line_for(const Ticket& ticket) {
  const auto& [count, min_memory, allow_busy, share] = ticket.demand;
  const std::string wish =
      fmt::format("{} {} {} {} {}", count, allow_busy ? min_memory : std::bit_width(min_memory),
                  allow_busy, std::bit_width(share), fmt::join(ticket.pool, ","));
  return std::string(device_line_prefix) + stable_hash(wish);
}

}  // namespace

QueuePlace::QueuePlace(Path folder, Ticket wish, bool stands_in_line)
    : folder_(std::move(folder)),
      ticket_{.owner = geteuid(),
              .pid = getpid(),
              .start_ticks = own_start_ticks(),
              .demand = wish.demand,
              .pool = std::move(wish.pool),
              .command = std::move(wish.command)},
      stands_in_line_(stands_in_line) {
  renew();
}

void QueuePlace::renew() {
  if (has_joined_) return;
  ticket_.id = random_id();
  ticket_.since = ticket_.place = WallClock::now();
  ticket_.rank = rank_now();
  if (stands_in_line_) ticket_.line = line_for(ticket_);
}

void QueuePlace::enter_line() try {
  if (stands_in_line_)
    line_.emplace(folder_, ticket_.line, ticket_.rank.value_or(0), to_text(ticket_));
} catch (const Error&) {
  return;  // it then waits awake
}

void QueuePlace::join() {
  if (has_joined_) return;
  enter_line();
  if (!line_ || line_->position() < LinePlace::front) {
    ticket_.since = ticket_.place = time_after(read_queue(LeaseFolder(folder_)), ticket_.since);
    post();
  }
  has_joined_ = true;
  joined_at_ = Clock::now();
}

void QueuePlace::leave() {
  posted_.reset();
  line_.reset();
  has_joined_ = false;
  next_touch_ = never;
}

// The old ticket stays until the new one is there.
void QueuePlace::post() {
  if (posted_) ticket_.id = random_id();
  posted_.emplace(despite_cleaner([&] { return post_ticket(LeaseFolder(folder_), ticket_); }));
  next_touch_ = whole_seconds_on(1);
}

void QueuePlace::ask_for(const Demand& demand, std::vector<std::string> pool) {
  const std::string before = to_text(ticket_);
  ticket_.demand = demand;
  ticket_.pool = std::move(pool);
  if (stands_in_line_) ticket_.line = line_for(ticket_);
  if (!has_joined_ || to_text(ticket_) == before) return;
  enter_line();
  if (posted_) post();
}

void QueuePlace::move_to(Rank rank) {
  if (!has_joined_) return;
  for (const Ticket& other : read_queue(LeaseFolder(folder_))) {
    if (other.owner == ticket_.owner) ticket_.place = std::min(ticket_.place, other.place);
  }
  ticket_.rank = rank;
  has_moved_ = true;
  enter_line();
  if (posted_ || !line_ || line_->position() < LinePlace::front) post();
}

void QueuePlace::agree_with(std::span<const Ticket> queue) {
  const auto own = std::ranges::find(queue, ticket_.id, &Ticket::id);
  if (!posted_ || own == queue.end() || own->place < ticket_.place + 1us ||
      std::ranges::all_of(queue, [](const Ticket& other) { return other.rank.has_value(); })) {
    return;
  }
  ticket_.place = own->place;
  post();
}

void QueuePlace::watch(PollSet& events) const {
  if (line_) line_->watch(events);
  events.wake_at(next_touch_);
}

void QueuePlace::poll() {
  const bool was_first = is_first_in_line();
  if (line_) line_->poll();
  if (is_asleep() && (!line_ || line_->position() < LinePlace::front)) {
    ticket_.place = std::max(ticket_.place, WallClock::now());
    post();
  }
  if (posted_ && Clock::now() >= next_touch_) {
    next_touch_ = whole_seconds_on(1);
    LockedRecord& posted = *posted_;
    if (posted.was_removed()) despite_cleaner([&] { LeaseFolder(folder_).restore(posted); });
    posted.touch();
  }
  has_moved_ = has_moved_ || (!was_first && is_first_in_line());
}

}  // namespace inspan
