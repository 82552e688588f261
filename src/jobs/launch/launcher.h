#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jobs/launch/job.h"
#include "jobs/launch/job_entry.h"
#include "machine/os/detach.h"

namespace inspan {

// Where a launcher's own words go.
struct LauncherOutput {
  std::function<void(std::string_view)> result;
  std::function<void(std::string_view)> message;
};

// The life of one `inspan run` or `inspan tune`: it detaches if asked to, and keeps the job's
// record and log up to date. Where no record can be written, a job that is not detached runs
// without one.
class Launcher {
 public:
  // With `detach`, returns in a new process. It has to come before the driver is loaded.
  Launcher(bool detach, LauncherOutput output);

  // Gives the job its id, and `options` what follows from that.
  void register_job(JobRecord record, JobOptions& options);
  // Once nothing is left to refuse: a detached job prints its id and lets go of the terminal.
  void ready();
  std::optional<std::int64_t> id() const;

  void update(const std::function<void(JobRecord&)>& change);
  void set_devices(const std::vector<int>& indices);
  // Each change is a file written, so a search records one a second at most. Returns when to call
  // it again, if this one had to wait.
  Instant set_search_standing(const std::vector<int>& indices, const SearchStanding& standing);
  void log(std::string_view text) const;
  // To standard error and the log, as "label: text".
  void say(std::string_view label, const std::string& text) const;

  // Runs `work`, records the exit status that it returns or throws, and returns that.
  int run_and_record(int failure_status, const std::function<int()>& work);
  // Returns the exit status for it.
  int stopped_by(int signal);

 private:
  LauncherOutput output_;
  bool detached_;
  std::optional<Detachment> detachment_;
  std::optional<JobEntry> entry_;
  Instant next_standing_;
  bool stopped_ = false;
};

}  // namespace inspan
