#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/protocol.h"
#include "lease/lease.h"
#include "os/poll_set.h"
#include "os/port.h"
#include "os/reaper.h"

namespace inspan {

struct JobOptions {
  Command command;
  Environment environment;  // the caller's
  bool single = false;
  std::size_t threads = 1;  // a rank
  // With a folder, output goes to log files there and to `take_output`, not to our own streams.
  std::optional<Path> log_folder;
  std::vector<int> held_fds;  // locks to hold beside the lease until the last process is gone
};

// The launcher's side of a job. The launcher and the keeper both hold the lease and both adopt
// orphans, so whichever of them dies, the other ends the job's processes before the lease ends.
class Job {
 public:
  // Must be called from the main thread. `reaper` outlives the job.
  Job(const JobOptions& options, Lease lease, Reaper& reaper);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  // Kills a job that has not ended, and waits for that.
  ~Job();

  pid_t keeper() const { return keeper_; }
  const std::vector<Device>& devices() const { return devices_; }
  const Rendezvous& rendezvous() const { return rendezvous_; }
  // False once no process is left, even if output is still being written.
  bool holds_devices() const { return lease_.has_value(); }

  void send(const Order& order) const;

  void watch(PollSet& events) const;
  // Has a value once the job has ended and its output has been passed on. Does not block.
  std::optional<JobResult> poll();
  // What rank 0 has printed since the last call.
  std::string take_output();

 private:
  void read_output();
  void wait_for_keeper();

  Reaper& reaper_;
  std::optional<Lease> lease_;
  std::vector<Device> devices_;
  std::optional<PortReservation> port_;
  Rendezvous rendezvous_;
  pid_t keeper_ = 0;
  Fd socket_;  // open until the keeper has been waited for
  Fd output_pipe_;
  std::string output_;
  std::optional<JobResult> result_;
};

// Why a job that did not succeed ended, in one line.
std::string describe(const JobResult& result, std::size_t ranks);

}  // namespace inspan
