#include "machine/lease/lease_upkeep.h"

#include <sys/inotify.h>

#include <algorithm>

#include "machine/lease/queue_order.h"

namespace inspan {

LeaseUpkeep::~LeaseUpkeep() {
  count_time();
  log();
}

void LeaseUpkeep::add(const std::shared_ptr<Lease>& lease) {
  count_time();
  if (use_.held == 0s) logged_to_ = counted_to_;
  held_.push_back({lease, static_cast<double>(lease->devices().size()) * lease->fraction()});
  // Closing an inotify takes the kernel longer than a whole launch, so a brief job gets none,
  // unless a cleaner may come for its lock file at any moment.
  if (!lease->touch()) listen();
  next_touch_ = std::min(next_touch_, Clock::now() + 100ms);
}

void LeaseUpkeep::note_wait(Seconds time) {
  // A search waits a moment for each trial, and those add up to one line.
  if (time < 1s && !is_first_wait_) {
    use_.waited += time;
  } else if (is_logged_ && time >= 10ms) {
    log_use(folder_, kind_, time, {.waited = time});
  }
  is_first_wait_ = false;
}

void LeaseUpkeep::count_time() {
  const Instant now = Clock::now();
  const Seconds elapsed = now - std::exchange(counted_to_, now);
  for (auto& [lease, devices, load] : held_) {
    if (const auto alive = lease.lock()) load = alive->activity().load();
    const Seconds time = devices * elapsed;
    use_.add({.held = time, .measured = load ? time : 0s, .busy = load.value_or(0) * time});
  }
  std::erase_if(held_, [](const Held& held) { return held.lease.expired(); });
}

void LeaseUpkeep::log() {
  const Seconds span = counted_to_ - std::exchange(logged_to_, counted_to_);
  const DeviceUse use = std::exchange(use_, {});
  if (is_logged_ && use.held + use.waited > 0s) log_use(folder_, kind_, span, use);
}

void LeaseUpkeep::listen() {
  if (!inotify_) inotify_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  // Added each time, in case the folder was made anew.
  inotify_add_watch(inotify_.get(), folder_.c_str(), IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF);
}

void LeaseUpkeep::restore_if_need_be() try {
  std::vector<std::shared_ptr<Lease>> hurt;
  for (const Held& held : held_) {
    if (auto lease = held.lease.lock(); lease && lease->has_lost_files()) hurt.push_back(lease);
  }
  const bool was_planned = std::exchange(restore_at_, never) != never;
  if (hurt.empty()) return;
  // Whoever removes the whole folder is left to finish, unless a waiter of release 0.1.0 is about
  // to take the device: that one knows only the lock file.
  if (!was_planned && std::ranges::all_of(read_queue(LeaseFolder(folder_)), [](const Ticket& each) {
        return each.rank.has_value();
      })) {
    restore_at_ = Clock::now() + 4ms;
    return;
  }
  for (const auto& lease : hurt) lease->restore();
  // Someone may have been looking at a new lock file just then.
  if (std::ranges::any_of(hurt, &Lease::has_lost_files)) restore_at_ = Clock::now() + 20ms;
  listen();
} catch (const Error&) {
  return;  // the claims still hold, and the next touch tries again
}

void LeaseUpkeep::watch(PollSet& events) {
  count_time();
  if (held_.empty()) next_touch_ = restore_at_ = never;
  events.wake_on(inotify_.get());
  events.wake_at(std::min(next_touch_, restore_at_));
}

void LeaseUpkeep::poll() {
  const Instant now = Clock::now();
  const bool has_news = inotify_ && !read_some(inotify_.get()).value_or("").empty();
  const bool is_due = now >= next_touch_;
  if (restore_at_ == never ? has_news || is_due : now >= restore_at_) restore_if_need_be();
  if (!is_due) return;
  next_touch_ = now + 1s;
  listen();
  count_time();
  for (const Held& held : held_) held.lease.lock()->touch();
  // Early lines come soon, so that little is lost with a launcher that is killed.
  if (now - logged_to_ >= std::clamp<Clock::duration>((now - start_) / 4, 1s, 10min)) log();
}

}  // namespace inspan
