#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jobs/launch/job.h"
#include "jobs/launch/misuse_watch.h"
#include "tuning/loop/trial_channel.h"

namespace inspan {

// One trial that this worker runs, from its start until its end has been stored.
class TrialRun {
 public:
  TrialRun(const SearchOptions& options, const TrialChooser& chooser, StepPatterns& patterns,
           AssignedTrial trial)
      : recorder_(options, chooser, patterns, std::move(trial)) {}

  // A trial that cannot start ends at once, as a failure.
  void start(JobOptions options, JobClaim claim, Reaper& reaper, GpuReader& gpus,
             std::set<std::string>& warnings_given, const Notify& warn);
  void fail_to_start(const std::string& reason);

  void send(const Order& order) const;
  void watch(PollSet& events) const;
  void poll();
  // Call it after `poll` and a look at our own signals. A scheduler or a shutdown signals the ranks
  // along with us, and what they then exit with is no result.
  void decide(bool search_is_stopping);

  const AssignedTrial& trial() const { return recorder_.trial(); }
  const TrialRecorder& recorder() const { return recorder_; }
  void stored() { recorder_.stored(); }
  std::vector<Device> devices() const { return job_ ? job_->devices() : std::vector<Device>(); }
  Seconds elapsed() const { return Clock::now() - started_; }
  bool has_ended() const { return decided_; }
  // It was stopped from outside, so it has no result, good or bad.
  bool was_interrupted() const { return interrupted_; }
  // Whose log explains a failure.
  int failed_rank() const;
  TrialEnd end() const;
  Usage usage() const { return result_ ? result_->usage : Usage(); }

 private:
  void stop_if_pruned();

  TrialRecorder recorder_;
  std::optional<TrialChannel> channel_;
  Instant started_ = Clock::now();
  Rendezvous rendezvous_;
  Command command_;
  std::optional<Job> job_;
  std::optional<MisuseWatch> misuse_;
  std::optional<JobResult> result_;
  Instant decide_at_ = never;
  bool decided_ = false;
  bool interrupted_ = false;
  Instant stop_at_ = never;
  bool told_to_stop_ = false;
};

}  // namespace inspan
