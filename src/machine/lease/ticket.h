#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine/lease/lease_folder.h"

namespace inspan {

// What a job needs from its devices.
struct Demand {
  std::size_t count = 1;
  Bytes min_memory = 0;     // free on each
  bool allow_busy = false;  // beside a process outside Inspan
};

// A place in the queue.
struct Ticket {
  std::string id;
  uid_t owner = 0;
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;
  WallTime since;
  Demand demand;
  std::vector<std::string> pool;  // UUIDs
  std::string command;
  bool stopped = false;  // as by Ctrl-Z; it keeps its place, but blocks nobody
};

LockedRecord post_ticket(const LeaseFolder& folder, const Ticket& ticket);

// Absent for anything malformed.
std::optional<Ticket> parse_ticket(const PostedText& posted);

// The live waiters, first come first.
std::vector<Ticket> read_queue(const LeaseFolder& folder);

// `now`, or just after the last in the queue if the clock has been set back since they came.
WallTime time_after(std::span<const Ticket> queue, WallTime now);

}  // namespace inspan
