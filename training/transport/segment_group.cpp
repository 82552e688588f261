#include "transport/segment_group.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include <climits>
#include <fmt/ranges.h>

#include "base/error.h"

namespace inspan {
namespace {

// Waking a sleeper takes tens of microseconds, so shorter waits are spun out, and for a while after
// that the core is only offered to others.
constexpr auto longest_spin = 20us;
constexpr auto longest_yielding = 300us;
// How soon a dead peer is noticed.
constexpr timespec longest_sleep{.tv_sec = 0, .tv_nsec = 50'000'000};

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// The caller has changed, sequentially consistently, what sleepers check after counting themselves.
void wake_all(Segment::Wakeup& wakeup) {
  if (wakeup.sleepers == 0) return;
  ++wakeup.count;
  syscall(SYS_futex, &wakeup.count, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace

SegmentGroup::SegmentGroup(std::shared_ptr<Segment> segment, int rank, std::vector<int> names,
                           Clock::duration timeout)
    : segment_(std::move(segment)), rank_(rank), names_(std::move(names)), timeout_(timeout) {
  sched_getaffinity(0, sizeof(cpu_set_t), &segment_->slot_of(rank_).cores);
}

SegmentGroup::~SegmentGroup() {
  segment_->slot_of(rank_).has_left = true;
}

template <typename Done>
bool SegmentGroup::wait_awake(const Done& is_done) const {
  if (is_done()) return true;
  const Instant start = Clock::now();
  while (has_own_core_ && Clock::now() < start + longest_spin) {
    if (is_done()) return true;
    relax();
  }
  while (Clock::now() < start + longest_yielding) {
    sched_yield();
    if (is_done()) return true;
  }
  return false;
}

void SegmentGroup::wait_asleep(Segment::Wakeup& wakeup, const Call& call,
                               const std::function<bool()>& is_done,
                               const std::function<bool(int)>& is_late) const {
  // Counted in naps, so that a job that was suspended as a whole does not time out as it resumes.
  for (Clock::duration waited{}; true;) {
    const Instant asleep = Clock::now();
    ++wakeup.sleepers;
    const std::uint32_t count = wakeup.count;
    if (!is_done())
      syscall(SYS_futex, &wakeup.count, FUTEX_WAIT, count, &longest_sleep, nullptr, 0);
    --wakeup.sleepers;
    if (is_done()) return;
    waited += std::min<Clock::duration>(Clock::now() - asleep, 1s);

    std::vector<int> late;
    std::optional<int> gone;
    for (int peer = 0; peer < size(); ++peer) {
      if (peer == rank_ || !is_late(peer)) continue;
      late.push_back(name(peer));
      if (!gone && segment_->is_gone(peer)) gone = peer;
    }
    // A peer may have done its part just before it left.
    if (is_done()) return;
    throw_if_failed();
    if (gone && is_late(*gone)) {
      fail(fmt::format("lost a peer: rank {} {} while rank {} waited for it in {}", name(*gone),
                       segment_->slot_of(*gone).has_left ? "left" : "died", name(rank_),
                       describe_call(call)));
    }
    if (waited > timeout_) {
      fail(fmt::format("rank {} waited {} for rank{} {} in {}", name(rank_),
                       format_duration(timeout_), late.size() == 1 ? "" : "s",
                       fmt::join(late, ", "), describe_call(call)));
    }
  }
}

void SegmentGroup::meet(const Call& call) {
  throw_if_failed();
  Segment::Header& header = segment_->header();
  Segment::RankSlot& slot = segment_->slot_of(rank_);
  const std::size_t parity = meetings_++ % 2;
  // An unchanged line stays in the others' caches.
  if (slot.calls[parity] != call) slot.calls[parity] = call;
  const std::uint64_t everyone = meetings_ * size();
  const bool is_last = ++header.arrivals == everyone;
  slot.meetings.store(meetings_, std::memory_order_relaxed);
  const auto have_all_come = [&] { return header.arrivals >= everyone; };
  if (is_last) {
    wake_all(header.wakeup);
  } else if (!wait_awake(have_all_come)) {
    wait_asleep(header.wakeup, call, have_all_come,
                [&](int peer) { return segment_->slot_of(peer).meetings < meetings_; });
  }
  const Call& first = segment_->slot_of(0).calls[parity];
  for (int peer = 1; peer < size(); ++peer) {
    if (const Call& other = segment_->slot_of(peer).calls[parity]; other != first) {
      fail(fmt::format("rank {} called {}, but rank {} called {}", name(peer), describe_call(other),
                       name(0), describe_call(first)));
    }
  }
  if (meetings_ == 1) count_cores();
}

void SegmentGroup::count_cores() {
  cpu_set_t cores{};
  for (int peer = 0; peer < size(); ++peer) CPU_OR(&cores, &cores, &segment_->slot_of(peer).cores);
  has_own_core_ = CPU_COUNT(&cores) >= size();
}

void SegmentGroup::wait(const Call& call, const std::function<bool()>& is_done,
                        const std::function<bool(int)>& is_late) {
  if (!wait_awake(is_done)) wait_asleep(segment_->slot_of(rank_).wakeup, call, is_done, is_late);
}

void SegmentGroup::wake(int rank) const {
  wake_all(segment_->slot_of(rank).wakeup);
}

void SegmentGroup::throw_if_failed() const {
  const Segment::Header& header = segment_->header();
  if (header.has_failed) throw Error("{}", header.failure.data());
}

void SegmentGroup::announce_failure(std::string_view reason) const {
  Segment::Header& header = segment_->header();
  if (header.is_failing.exchange(true)) return;
  reason.copy(header.failure.data(), header.failure.size() - 1);
  header.has_failed = true;
  wake_all(header.wakeup);
  for (int peer = 0; peer < size(); ++peer) wake(peer);
}

void SegmentGroup::fail(const std::string& reason) const {
  announce_failure(reason);
  throw Error("{}", reason);
}

}  // namespace inspan
