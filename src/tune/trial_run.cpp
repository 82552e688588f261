#include "tune/trial_run.h"

#include <csignal>

#include "base/text.h"
#include "job/remedy.h"
#include "job/summary.h"

namespace inspan {

void TrialRun::start(const JobOptions& options, Lease lease, Reaper& reaper, const Machine& machine,
                     std::set<std::string>& warnings_given, const Notify& warn) {
  const Job& job = job_.emplace(options, std::move(lease), reaper, warn);
  rendezvous_ = job.rendezvous();
  command_ = options.command;
  misuse_.emplace(job, machine, warnings_given, warn);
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
  if (job_) job_->watch(events);
  if (misuse_) misuse_->watch(events);
}

void TrialRun::poll() {
  if (!job_ || !misuse_) return;
  result_ = job_->poll();
  reader_.feed(job_->take_output());
  if (result_) {
    reader_.finish();
    const bool terminated = !result_->failures.empty() &&
                            result_->failures.front().status.shell_code() == 128 + SIGTERM;
    decide_at_ = Clock::now() + (terminated ? 500ms : 0ms);
    if (result_->succeeded()) misuse_->job_succeeded();
    misuse_.reset();
    job_.reset();
  } else {
    misuse_->look_if_due();
  }
  for (const auto& point : reader_.take_curve()) curve_.push_back(point);
}

void TrialRun::decide(bool search_is_stopping) {
  if (decided_ || !result_ || (Clock::now() < decide_at_ && !search_is_stopping)) return;
  decided_ = true;
  interrupted_ = search_is_stopping || result_->stop_signal != 0;
}

int TrialRun::failed_rank() const {
  return result_ && !result_->failures.empty() ? first_cause(result_->failures).rank : 0;
}

TrialEnd TrialRun::end() const {
  TrialEnd end{.metrics = reader_.others()};
  if (result_ && !result_->succeeded()) {
    end.failure = replace_all(describe(*result_, rendezvous_), "\n", "; ");
    if (result_->failures.empty()) return end;
    if (const auto remedy = remedy_for(first_cause(result_->failures), command_))
      end.failure += "; " + *remedy;
  } else if (const auto problem = reader_.problem()) {
    end.failure = *problem;
  } else if (const auto& last = reader_.last()) {
    end.value = last->value;
  }
  return end;
}

}  // namespace inspan
