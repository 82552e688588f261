#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// How far a search has come.
struct SearchStanding {
  std::size_t finished = 0;
  std::optional<std::size_t> total;
  std::string metric;
  std::optional<double> best;

  bool operator==(const SearchStanding&) const = default;
};

// What `ps`, `logs` and `stop` know of one `inspan run` or `inspan tune`.
struct JobRecord {
  std::int64_t id = 0;
  std::string kind;  // "run" or "tune"
  // "waiting", "running", "done", "failed", "stopped" or "skipped". Readers add "killed", for a
  // job that is gone without a word, and "remote", for an unfinished one on another host.
  std::string state = "waiting";
  std::string host;
  std::string boot;
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;
  WallTime started;
  std::optional<WallTime> ended;
  std::optional<int> exit_status;
  std::string command;
  std::string working_folder;
  std::string git_commit;  // that was checked out there, or empty
  std::vector<int> devices;
  std::size_t first_rank = 0;
  std::size_t ranks = 1;
  std::string study;
  std::optional<SearchStanding> search;
  std::string name;                 // or empty
  std::string batch;                // the file that it is a line of, or empty
  std::string task;                 // the same for the attempts at one command under one name
  std::vector<std::int64_t> after;  // the jobs that it follows
  bool is_held = false;             // until those have ended

  Path folder;
  bool alive = false;  // some process of it is left on this host

  bool is_under_way() const { return alive || state == "remote"; }
  bool has_succeeded() const { return state == "done"; }
  // "job 17", or "job 17 (ablate)".
  std::string label() const;
  // "has failed with status 3", "was stopped".
  std::string fate() const;
};

// Each user's own jobs, under XDG_STATE_HOME. The folder may be shared between hosts over NFS.
Path jobs_folder(const Environment& environment);

std::string to_text(const JobRecord& record);

// Absent if there is no such job, or its record cannot be read.
std::optional<JobRecord> find_job(const Path& jobs, std::int64_t id);
// Throws instead.
JobRecord read_job(const Path& jobs, std::int64_t id);
// Oldest first. Leaves out what cannot be read.
std::vector<JobRecord> read_jobs(const Path& jobs);

inline constexpr const char* job_record_file = "job.json";
inline constexpr const char* job_lock_file = "lock";
inline constexpr const char* job_output_file = "output.log";

}  // namespace inspan
