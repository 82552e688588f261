#include "tune/trial_run.h"

namespace inspan {

void TrialRun::start(const JobOptions& options, Lease lease, Reaper& reaper, const Machine& machine,
                     std::set<std::string>& warnings_given, const Notify& warn) {
  const Job& job = job_.emplace(options, std::move(lease), reaper);
  ranks_ = job.rendezvous().ranks;
  misuse_.emplace(job, machine, warnings_given, warn);
}

void TrialRun::fail_to_start(const std::string& reason) {
  result_ = JobResult{.error = reason};
}

void TrialRun::send(const Order& order) const {
  if (job_) job_->send(order);
}

void TrialRun::watch(PollSet& events) const {
  if (job_) job_->watch(events);
  if (misuse_) misuse_->watch(events);
}

void TrialRun::poll() {
  if (!job_ || !misuse_) return;
  result_ = job_->poll();
  reader_.feed(job_->take_output());
  if (result_) {
    reader_.finish();
    if (result_->succeeded()) misuse_->job_succeeded();
    misuse_.reset();
    job_.reset();
  } else {
    misuse_->look_if_due();
  }
  for (const auto& point : reader_.take_curve()) curve_.push_back(point);
}

int TrialRun::failed_rank() const {
  return result_ && !result_->failures.empty() ? first_cause(result_->failures).rank : 0;
}

TrialEnd TrialRun::end() const {
  TrialEnd end{.metrics = reader_.others()};
  if (result_ && !result_->succeeded()) {
    end.failure = describe(*result_, ranks_);
  } else if (const auto problem = reader_.problem()) {
    end.failure = *problem;
  } else if (const auto& last = reader_.last()) {
    end.value = last->value;
  }
  return end;
}

}  // namespace inspan
