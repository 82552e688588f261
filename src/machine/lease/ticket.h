#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine/device/device.h"
#include "machine/lease/lease_folder.h"

namespace inspan {

// What a job needs from its devices.
struct Demand {
  std::size_t count = 1;
  Bytes min_memory = 0;     // free on each
  bool allow_busy = false;  // beside a process outside Inspan
  Bytes share = 0;          // of each device's memory, in whole mebibytes; 0 for all of it
};

// "2 GPUs", or "10.0G of 1 GPU".
std::string describe(const Demand& demand, std::string_view noun);

// Orders one user's own jobs: the nanoseconds of the monotonic clock when a job joined the queue,
// unless it was moved ahead.
using Rank = std::uint64_t;
Rank rank_now();

// A job that waits for devices.
struct Ticket {
  std::string id;
  uid_t owner = 0;
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;
  WallTime since;  // when it joined the queue
  Demand demand;
  std::vector<std::string> pool;  // UUIDs
  std::string command;
  bool stopped = false;      // as by Ctrl-Z; it keeps its place, but blocks nobody
  WallTime place;            // orders the queue; it moves back when its user has had a turn
  std::optional<Rank> rank;  // absent for release 0.1.0, which knows no turns
  std::string line;          // the same for one user's jobs that ask for the same, or empty
};

inline DeviceKind kind_of(const Ticket& ticket) {
  return !ticket.pool.empty() && is_core(ticket.pool.front()) ? DeviceKind::cpu : DeviceKind::gpu;
}

inline constexpr std::string_view ticket_prefix = "wait-";

std::string to_text(const Ticket& ticket);
LockedRecord post_ticket(const LeaseFolder& folder, const Ticket& ticket);

// Release 0.1.0 takes a shared device for free, fails to lock it, and tries no other. This posts
// what looks to it like a waiter that the ticket's pool is kept for. Later releases pass it over.
LockedRecord post_share_marker(const LeaseFolder& folder, const Ticket& ticket);

// Absent for anything malformed, and for a share's marker.
std::optional<Ticket> parse_ticket(const PostedText& posted);

// Whether its process is suspended.
bool is_suspended(const Ticket& ticket);

}  // namespace inspan
