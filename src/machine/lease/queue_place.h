#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine/lease/line_place.h"
#include "machine/lease/ticket.h"

namespace inspan {

// One job's place in the queue. It needs no driver. In a line, only those at the front post a
// ticket, which all waiters read. The others sleep until they get there.
class QueuePlace {
 public:
  // Of `wish`, it takes the demand, the pool and the command. It has not joined yet.
  QueuePlace(Path folder, Ticket wish, bool stands_in_line);

  const Ticket& ticket() const { return ticket_; }
  bool has_joined() const { return has_joined_; }
  Instant joined_at() const { return joined_at_; }
  // It has joined, but is too far back to look for devices.
  bool is_asleep() const { return has_joined_ && !posted_; }
  bool is_first_in_line() const { return !line_ || line_->position() == 0; }

  // While it has not joined: makes the ticket that of one who comes now.
  void renew();
  void join();
  void leave();
  // Both keep its place.
  void ask_for(const Demand& demand, std::vector<std::string> pool);
  void move_to(Rank rank);
  // Release 0.1.0 goes by the place in the file. If one of its waiters is in `queue` and our place
  // has moved, this posts it, or each of the two would wait for the other.
  void agree_with(std::span<const Ticket> queue);

  void watch(PollSet& events) const;
  // Keeps its files fresh, and restores them.
  void poll();
  // Whether it has come to the front of its line or was moved, since the last call.
  bool take_move() { return std::exchange(has_moved_, false); }

 private:
  void enter_line();
  void post();

  Path folder_;
  Ticket ticket_;
  bool stands_in_line_;
  bool has_joined_ = false;
  Instant joined_at_;
  bool has_moved_ = false;
  // The ticket goes first, so that the next in line does not find it in its way.
  std::optional<LinePlace> line_;
  std::optional<LockedRecord> posted_;
  Instant next_touch_ = never;
};

}  // namespace inspan
