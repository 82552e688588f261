#pragma once

#include <map>
#include <optional>
#include <string>

#include "jobs/job/protocol.h"
#include "machine/os/poll_set.h"
#include "machine/os/tcp.h"

namespace inspan {

// Notices the other nodes of a job that never join, or that vanish without closing a connection.
// Every rank keeps one to rank 0's store, so the kernel's table shows who takes part.
class NodeWatch {
 public:
  NodeWatch(Rendezvous rendezvous, const Limits& limits);

  bool is_joining() const { return !joined_; }

  void watch(PollSet& events) const { events.wake_at(next_look_); }
  // Has a value if the job should be given up, and says why.
  std::optional<std::string> look_if_due();

 private:
  struct Peer {
    std::optional<HostPing> ping;
    // Absent until its first answer: behind a firewall, silence shows nothing.
    std::optional<int> misses;
  };

  std::optional<std::string> check_joining(std::size_t connections);
  std::optional<std::string> check_alive(const std::vector<std::string>& addresses);

  Rendezvous rendezvous_;
  Limits limits_;
  Instant start_ = Clock::now();
  bool joined_;
  Instant next_look_;
  std::map<std::string, Peer> peers_;
};

}  // namespace inspan
