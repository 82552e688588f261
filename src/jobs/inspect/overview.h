#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs/inspect/tree_watch.h"
#include "jobs/job/job_record.h"
#include "machine/lease/status.h"

namespace inspan {

// Without the program's folder, which would fill a narrow screen.
std::string brief_command(const ProcessDetails& process);

struct ListedProcess {
  int gpu = 0;
  GpuProcess on_gpu;
  std::optional<ProcessDetails> details;  // with the CPU share since the look before
};

// One of our own jobs, another user's, or processes that compute on a GPU outside Inspan.
struct ListedJob {
  pid_t pid = 0;  // of its launcher, or its first process
  std::string user;
  std::string command;
  Seconds age{};
  std::vector<int> devices;
  std::optional<JobRecord> record;  // only for our own
  std::optional<Ticket> ticket;
  std::size_t place = 0;  // in the queue, from 1
  bool is_outside = false;
  Bytes share = 0;  // of each of its GPUs; 0 for all of it
  Diagnosis diagnosis;

  bool is_waiting() const { return devices.empty() && (ticket || (record && record->is_held)); }
  // One word.
  std::string health() const { return is_waiting() ? "waiting" : diagnosis.health(); }
};

// All that `inspan top` shows.
struct Overview {
  std::optional<Status> status;  // absent until the driver has answered
  std::vector<ListedProcess> processes;
  std::vector<ListedJob> jobs;  // ours first, and the queue last
  std::size_t unlisted = 0;     // of those that wait
};

// Takes one overview after another. A look can block on the home folder or on a stuck process.
class OverviewReader {
 public:
  OverviewReader(const Path& lease_folder, Path jobs)
      : folder_(lease_folder), jobs_folder_(std::move(jobs)) {}

  // Fills in the scene's leases.
  Overview look(GpuScene scene);

 private:
  struct KnownProcess {
    ProcessStat stat;
    Instant seen;
    ProcessDetails details;
    pid_t root = 0;  // of its job, if that is outside Inspan
    std::vector<pid_t> ancestors;
  };
  struct Tree {
    TreeWatch watch;
    Diagnosis diagnosis;
    Instant start = Clock::now();
    Instant next_look;
  };

  void read_lists();
  std::vector<ListedProcess> read_processes(const Status& status);
  void add_outsiders(std::span<const ListedProcess> processes,
                     std::map<pid_t, ListedJob>& jobs) const;
  Diagnosis diagnose(const ListedJob& job, const GpuScene& scene, std::map<pid_t, Tree>& old_trees);

  LeaseFolder folder_;
  Path jobs_folder_;
  std::vector<JobRecord> own_jobs_;
  std::vector<Ticket> queue_;
  Instant next_listing_;
  std::map<pid_t, KnownProcess> processes_;
  std::map<pid_t, Tree> trees_;
};

}  // namespace inspan
