#include "tuning/loop/trial_run.h"

#include <csignal>

#include "base/text.h"
#include "jobs/launch/remedy.h"
#include "jobs/launch/summary.h"

namespace inspan {

void TrialRun::start(JobOptions options, JobClaim claim, Reaper& reaper, GpuReader& gpus,
                     std::set<std::string>& warnings_given, const Notify& warn) {
  options.environment["INSPAN_TRIAL_SOCKET"] = channel_.emplace(recorder_).address();
  const Job& job = job_.emplace(options, std::move(claim), reaper, warn);
  rendezvous_ = job.rendezvous();
  command_ = options.command;
  misuse_.emplace(job, gpus, warnings_given, warn);
}

void TrialRun::fail_to_start(const std::string& reason) {
  result_ = JobResult{.error = reason};
  decided_ = true;
}

void TrialRun::send(const Order& order) const {
  if (job_) job_->send(order);
}

void TrialRun::watch(PollSet& events) const {
  if (!decided_) events.wake_at(decide_at_);
  if (job_ && !told_to_stop_) events.wake_at(stop_at_);
  if (job_) job_->watch(events);
  if (channel_) channel_->watch(events);
  if (misuse_) misuse_->watch(events);
}

void TrialRun::poll() {
  if (!job_ || !misuse_ || !channel_) return;
  channel_->serve();
  result_ = job_->poll();
  if (result_) channel_->serve_the_rest();
  recorder_.read_output(job_->take_output(), result_.has_value());
  if (result_) {
    const bool terminated = !result_->failures.empty() &&
                            result_->failures.front().status.shell_code() == 128 + SIGTERM;
    decide_at_ = Clock::now() + (terminated && !recorder_.is_pruned() ? 500ms : 0ms);
    if (result_->succeeded()) misuse_->job_succeeded();
    misuse_.reset();
    job_.reset();
    channel_.reset();
  } else {
    misuse_->look_if_due();
    stop_if_pruned();
  }
}

void TrialRun::stop_if_pruned() {
  // Where only rank 0 has raised TrialPruned, the others would wait for it for ever.
  if (recorder_.is_pruned() && channel_ && channel_->has_leader_left())
    stop_at_ = std::min(stop_at_, Clock::now() + 2s);
  if (!recorder_.must_be_stopped() && Clock::now() < stop_at_) return;
  if (!std::exchange(told_to_stop_, true)) send({.signal = SIGTERM});
}

void TrialRun::decide(bool search_is_stopping) {
  if (decided_ || !result_ || (Clock::now() < decide_at_ && !search_is_stopping)) return;
  decided_ = true;
  interrupted_ = !recorder_.is_pruned() && (search_is_stopping || result_->stop_signal != 0);
}

int TrialRun::failed_rank() const {
  return result_ && !result_->failures.empty() ? first_cause(result_->failures).rank : 0;
}

TrialEnd TrialRun::end() const {
  TrialEnd end = recorder_.end();
  if (end.state == TrialState::pruned || !result_ || result_->succeeded()) return end;
  end.state = TrialState::fail;
  end.values.clear();
  end.failure = replace_all(describe(*result_, rendezvous_), "\n", "; ");
  if (result_->failures.empty()) return end;
  if (const auto remedy = remedy_for(first_cause(result_->failures), command_))
    end.failure += "; " + *remedy;
  return end;
}

}  // namespace inspan
