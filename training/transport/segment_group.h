#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "transport/segment.h"

namespace inspan {

// One rank's place in a segment: how it waits for the others, wakes them, and learns that they
// will never come. Once a wait has failed, every later one fails with the same error on all ranks.
class SegmentGroup {
 public:
  // `names` has each member's rank in the whole job, for errors.
  SegmentGroup(std::shared_ptr<Segment> segment, int rank, std::vector<int> names,
               Clock::duration timeout);
  SegmentGroup(const SegmentGroup&) = delete;
  SegmentGroup& operator=(const SegmentGroup&) = delete;
  ~SegmentGroup();

  const Segment& segment() const { return *segment_; }
  int rank() const { return rank_; }
  int size() const { return segment_->ranks(); }
  int name(int rank) const { return names_[rank]; }

  // Returns once all ranks have come with the same call.
  void meet(const Call& call);

  // Sleeps on this rank's own wakeup. `is_late` tells whether `is_done` still waits for a rank.
  void wait(const Call& call, const std::function<bool()>& is_done,
            const std::function<bool(int)>& is_late);
  void wake(int rank) const;

  void throw_if_failed() const;
  void announce_failure(std::string_view reason) const;
  [[noreturn]] void fail(const std::string& reason) const;

 private:
  template <typename Done>
  bool wait_awake(const Done& is_done) const;
  void wait_asleep(Segment::Wakeup& wakeup, const Call& call, const std::function<bool()>& is_done,
                   const std::function<bool(int)>& is_late) const;
  void count_cores();

  std::shared_ptr<Segment> segment_;
  int rank_;
  std::vector<int> names_;
  Clock::duration timeout_;
  std::uint64_t meetings_ = 0;
  bool has_own_core_ = false;
};

}  // namespace inspan
