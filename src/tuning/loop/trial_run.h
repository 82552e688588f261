#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jobs/launch/job.h"
#include "jobs/launch/job_watch.h"
#include "tuning/loop/failure_triage.h"
#include "tuning/loop/trial_channel.h"

namespace inspan {

DeviceSet device_set_of(std::span<const Device> devices);

// One trial that this worker runs, from its start until its end has been stored.
class TrialRun {
 public:
  TrialRun(const SearchOptions& options, const TrialChooser& chooser, StepPatterns& patterns,
           AssignedTrial trial)
      : recorder_(options, chooser, patterns, std::move(trial)) {}

  // What the trials of one search share. All of it outlives them.
  struct Surroundings {
    Reaper& reaper;
    GpuReader& gpus;
    std::set<std::string>& warnings_given;
  };
  // If `prepare` or the start throws, the trial ends at once, as a failure.
  void start(const std::function<JobOptions()>& prepare, JobClaim claim, Surroundings around,
             const Notify& warn);

  void send(const Order& order) const;
  void watch(PollSet& events) const;
  void poll();
  // Call it after `poll` and a look at our own signals. A scheduler or a shutdown signals the ranks
  // along with us, and what they then exit with is no result.
  // True once, when it has ended.
  bool decide(bool search_is_stopping);
  void note_code_edit() { code_was_edited_ = true; }
  // Adds those that it has open just now to `written_files`.
  void look_at_files();

  const AssignedTrial& trial() const { return recorder_.trial(); }
  const TrialRecorder& recorder() const { return recorder_; }
  void stored() { recorder_.stored(); }
  std::vector<Device> devices() const { return job_ ? job_->devices() : std::vector<Device>(); }
  Seconds elapsed() const { return Clock::now() - started_; }
  // Outside its folder, as far as we have seen.
  const std::set<std::string>& written_files() const { return written_; }
  bool take_file_news() { return std::exchange(has_file_news_, false); }
  bool has_ended() const { return decided_; }
  // It was stopped from outside, so it has no result, good or bad.
  bool was_interrupted() const { return interrupted_; }
  // It ran out of GPU memory beside other jobs, and counts as interrupted.
  bool was_crowded_out() const { return crowded_out_; }
  std::string about_shares() const { return result_ ? result_->about_shares : ""; }
  const JobLoad& load() const { return watch_ ? watch_->load() : load_; }
  // Whose log explains a failure.
  int failed_rank() const;
  // Why it has failed as it resumed, or empty. It then stays paused.
  std::string failure_to_resume() const;
  TrialEnd end() const;
  TrialFate fate() const;
  Usage usage() const { return result_ ? result_->usage : Usage(); }

 private:
  void stop_if_pruned();
  void keep_time(Instant now);
  void pause_if_due(Instant now);
  bool is_paused() const;
  std::string failure() const;
  void note_written(const std::string& file);

  TrialRecorder recorder_;
  std::optional<TrialChannel> channel_;
  Instant started_ = Clock::now();
  Instant ended_ = never;  // when its devices were free again
  DeviceSet device_set_;
  bool code_was_edited_ = false;
  std::set<std::string> written_;
  bool has_file_news_ = false;
  Rendezvous rendezvous_;
  Command command_;
  std::optional<Job> job_;
  std::optional<JobWatch> watch_;
  JobLoad load_;
  std::optional<JobResult> result_;
  Instant decide_at_ = never;
  bool decided_ = false;
  bool interrupted_ = false;
  bool crowded_out_ = false;
  Instant stop_at_ = never;
  bool told_to_stop_ = false;
  Path folder_;
  Instant first_report_ = never;
  Instant last_report_ = never;
  std::size_t reports_at_first_ = 0;
  std::size_t reports_timed_ = 0;
  Instant pause_asked_ = never;
  Instant next_pause_look_ = never;
};

}  // namespace inspan
