#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs/job/invocation.h"
#include "jobs/launch/job.h"
#include "jobs/launch/job_entry.h"
#include "jobs/launch/job_gate.h"
#include "jobs/launch/notifier.h"
#include "machine/os/detach.h"

namespace inspan {

// Where a launcher's own words go.
struct LauncherOutput {
  std::function<void(std::string_view)> result;
  std::function<void(std::string_view)> message;
};

// What the user has asked for around a job, beside what it runs.
struct JobPlan {
  std::string name;
  std::string batch;  // as in JobRecord, like the next
  std::string task;
  Predecessors after;
  std::string notify;        // a command, or empty
  bool notifies_end = true;  // or only trouble, since its batch or script tells of the end
  Invocation invocation;     // with no arguments if it cannot be rerun
  std::optional<JobRecord> reruns;
};

// The life of one `inspan run` or `inspan tune`: it detaches if asked to, and keeps the job's
// record and log up to date. Where no record can be written, a job that is not detached runs
// without one.
class Launcher {
 public:
  // With `detach`, returns in a new process. It has to come before the driver is loaded.
  Launcher(bool detach, LauncherOutput output);
  // For a process that is detached already.
  Launcher(Detachment detachment, LauncherOutput output);

  // Gives the job its id.
  void register_job(JobRecord record, const JobPlan& plan);
  // Gives `options` what follows from that id.
  void equip(JobOptions& options);
  // Waits for the jobs that it follows. Returns an exit status if it is not to run. Others that
  // wait for the same go on only after `leave_gate`.
  std::optional<int> pass_gate(JobControl& control, const Path& lease_folder);
  // For a caller that takes no signals yet. It leaves the gate at once.
  std::optional<int> pass_gate(const Path& lease_folder);
  void leave_gate() { gate_.reset(); }
  // Once nothing is left to refuse: a detached job prints its id and lets go of the terminal.
  void ready();
  // Null if it has none.
  const JobRecord* record() const { return entry_ ? &entry_->record() : nullptr; }

  void update(const std::function<void(JobRecord&)>& change);
  void set_devices(const std::vector<int>& indices);
  // Each change is a file written, so a search records one a second at most. Returns when to call
  // it again, if this one had to wait.
  Instant set_search_standing(const std::vector<int>& indices, const SearchStanding& standing);
  void log(std::string_view text) const;
  // To standard error and the log, as "label: text".
  void say(std::string_view label, const std::string& text);
  // For --notify, as `say` does for an error.
  void note_error(const std::string& text) { error_ = text; }

  // Runs `work`, records the exit status that it returns or throws, and returns that.
  int run_and_record(int failure_status, const std::function<int()>& work);
  // Returns the exit status for it.
  int stopped_by(int signal);

 private:
  void notify(const std::string& event, const std::string& detail, Clock::duration patience);

  LauncherOutput output_;
  bool detached_;
  std::optional<Detachment> detachment_;
  std::optional<JobEntry> entry_;
  Instant next_standing_;
  std::string end_state_;  // where the exit status does not tell
  std::string error_;
  Predecessors after_;
  std::optional<JobGate> gate_;
  std::optional<Notifier> notifier_;
  bool notifies_end_ = true;
  std::map<std::string, Instant> quiet_until_;  // by event
};

}  // namespace inspan
