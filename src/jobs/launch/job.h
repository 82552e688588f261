#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "jobs/job/protocol.h"
#include "jobs/job/warm_start.h"
#include "machine/lease/lease.h"
#include "machine/os/poll_set.h"
#include "machine/os/port.h"
#include "machine/os/reaper.h"

namespace inspan {

// A job has "stalled", or is "idle" and about to be ended.
using TroubleHandler = std::function<void(const std::string& event, const std::string& text)>;

struct JobOptions {
  Command command;
  Environment environment;  // the caller's
  bool single = false;
  std::optional<std::size_t> ranks;  // on this node; one a device unless it is set
  Cluster cluster;
  std::optional<std::string> run_id;
  Limits limits;
  std::size_t cores = 1;  // for a whole device
  Path log_folder;        // empty for no logs
  bool rotate_logs = false;
  bool capture = false;       // rank 0's output goes to `take_output`, and none to our own streams
  std::vector<int> held_fds;  // locks for the keeper to hold for as long as it lives
  bool shares_lease = false;  // with other jobs of this launcher
  WarmStart* warm = nullptr;  // only with `capture`
  std::vector<std::string> python_hooks;  // beside the one for stacks; see python_hooks.h
  // The last word on what starts, once the lease and the port are in the environment. It may throw.
  std::function<void(Command&, Environment&)> adjust;
  TroubleHandler on_trouble = [](const auto&, const auto&) {};  // beside the warning
};

// The launcher's side of a job. The launcher and the keeper both hold the lease and both adopt
// orphans, so whichever of them dies, the other ends the job's processes before the lease ends.
class Job {
 public:
  // Must be called from the main thread. `reaper` outlives the job.
  Job(const JobOptions& options, JobClaim claim, Reaper& reaper, Notify warn);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  // Kills a job that has not ended, and waits for that.
  ~Job();

  pid_t keeper() const { return keeper_; }
  const std::vector<Device>& devices() const { return devices_; }
  const Rendezvous& rendezvous() const { return rendezvous_; }
  // False once no process is left, even if output is still being written.
  bool holds_devices() const { return claim_.has_value(); }
  // Null unless it holds devices.
  const JobClaim* claim() const { return claim_ ? &*claim_ : nullptr; }

  void send(const Order& order) const;
  void send(const GpuUpdate& news) const;

  void watch(PollSet& events) const;
  // Has a value once the job has ended and its output has been passed on. Does not block.
  std::optional<JobResult> poll();
  // What rank 0 has printed since the last call.
  std::string take_output();
  // Whether a Ctrl-C has turned out to be meant for a debugger, since the last call.
  bool take_debugger_interrupt() { return std::exchange(forgiven_, false); }

 private:
  void read_output();
  void receive(KeeperMessage message);
  void wait_for_keeper();

  Reaper& reaper_;
  Notify warn_;
  TroubleHandler on_trouble_;
  std::optional<JobClaim> claim_;
  std::vector<Device> devices_;
  std::optional<PortReservation> port_;
  Rendezvous rendezvous_;
  pid_t keeper_ = 0;
  Fd socket_;  // open until the keeper has been waited for
  Fd output_pipe_;
  std::string output_;
  bool forgiven_ = false;
  std::optional<JobResult> result_;
};

}  // namespace inspan
