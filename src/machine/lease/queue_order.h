#pragma once

#include <map>
#include <span>
#include <vector>

#include "machine/lease/ticket.h"

// Users take turns, and each user's own jobs keep their order.
namespace inspan {

// Each user's folder in the lease folder, for lines and the last turn.
inline constexpr std::string_view queue_part = "queue";
// The entries there of the jobs that wait for devices.
inline constexpr std::string_view device_line_prefix = "job-";

// The last time that one of a user's jobs got devices while others of theirs waited.
struct Turn {
  Rank rank = 0;  // of that job
  WallTime time;
};

// Sorts by place. First it moves the tickets that were behind a user's last turn to the time of
// that turn, and each ticket behind those of its user that have a lower rank.
void put_in_order(std::vector<Ticket>& queue, const std::map<uid_t, Turn>& turns);

// The order in which they would get devices if each asked for the same: a job of each user in turn.
// It starts from a queue that is in order.
std::vector<Ticket> in_rounds(std::vector<Ticket> queue);

void note_turn(const LeaseFolder& folder, const Turn& turn);

// The waiters that compete for devices now, in order. Those far back in a line are not among them.
std::vector<Ticket> read_queue(const LeaseFolder& folder);

// All waiters, in rounds. It reads a file for each.
std::vector<Ticket> read_whole_queue(const LeaseFolder& folder);

// `now`, or just after the last in the queue if the clock has been set back since they came.
WallTime time_after(std::span<const Ticket> queue, WallTime now);

}  // namespace inspan
