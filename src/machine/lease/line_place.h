#pragma once

#include <string>
#include <vector>

#include "machine/lease/ticket.h"
#include "machine/os/poll_set.h"

namespace inspan {

// A place in a line of one user's processes that all wait for the same thing. Each sleeps on a
// socket to the one before it, which tells it when it nears the front, and which the kernel closes
// however that one ends. So a line of any length costs next to nothing.
//
// A line only saves work. A process that finds itself at the front too early does no harm.
class LinePlace {
 public:
  // How many at the front know their exact position.
  static constexpr std::size_t front = 4;

  // Whether we have so many places in `lease_folder` that a new job may stand behind the front.
  static bool is_crowded(const Path& lease_folder);

  // `text` is what others read in its entry. Throws if that cannot be posted. One that
  // `is_patient` checks ever less often, even at the front, as suits a kind of line that may be one
  // of thousands.
  LinePlace(Path lease_folder, std::string line, Rank rank, std::string_view text,
            bool is_patient = false);

  // From 0, and at most `front`.
  std::size_t position() const { return position_; }

  void watch(PollSet& events) const;
  // Does not block.
  void poll();

 private:
  LeaseFolder own_part() const;
  void find_leader();
  bool listen_to_leader();
  bool check();
  void tell(const Fd& follower) const;

  Path lease_folder_;
  std::string line_;
  std::string name_;
  // The entry goes first, so that a follower who looks for a new leader does not find us.
  Fd listener_;
  std::vector<Fd> followers_;
  LockedRecord entry_;
  bool is_patient_;
  Instant start_ = Clock::now();
  Fd leader_;
  std::size_t position_ = 0;
  int pause_ = 1;  // seconds between checks, while it is behind the front
  Instant next_check_;
};

}  // namespace inspan
