#include "tuning/loop/trial_run.h"

#include <csignal>

#include "base/text.h"
#include "jobs/launch/remedy.h"
#include "jobs/launch/summary.h"
#include "machine/os/host.h"
#include "tuning/loop/shared_files.h"
#include "tuning/loop/trial_files.h"

namespace inspan {

DeviceSet device_set_of(std::span<const Device> devices) {
  const auto indices = indices_of(devices);
  return {indices.begin(), indices.end()};
}

void TrialRun::start(const std::function<JobOptions()>& prepare, JobClaim claim,
                     Surroundings around, const Notify& warn) {
  device_set_ = device_set_of(claim.lease().devices());
  Stint& stint = recorder_.stint();
  stint.host = host_name();
  stint.devices = index_list(claim.lease().devices());
  stint.device_count = static_cast<double>(device_set_.size()) * claim.lease().fraction() /
                       static_cast<double>(recorder_.chooser().options().per_device);
  try {
    JobOptions options = prepare();
    folder_ = options.log_folder;
    if (recorder_.chooser().pacer().may_pause()) mark_checkpoint(folder_, stint.started);
    options.environment["INSPAN_TRIAL_SOCKET"] = channel_.emplace(recorder_).address();
    const Job& job = job_.emplace(options, std::move(claim), around.reaper, warn);
    rendezvous_ = job.rendezvous();
    command_ = options.command;
    watch_.emplace(job, options, around.gpus, around.warnings_given, warn);
  } catch (const Error& error) {
    channel_.reset();
    result_ = JobResult{.error = error.what(), .error_status = error.exit_status().value_or(0)};
    decide_at_ = ended_ = Clock::now();
  }
}

void TrialRun::send(const Order& order) const {
  if (job_) job_->send(order);
}

void TrialRun::watch(PollSet& events) const {
  if (!decided_) events.wake_at(decide_at_);
  if (job_ && !told_to_stop_) events.wake_at(std::min(stop_at_, next_pause_look_));
  if (job_) job_->watch(events);
  if (channel_) channel_->watch(events);
  if (watch_) watch_->watch(events);
}

void TrialRun::poll() {
  if (!job_ || !watch_ || !channel_) return;
  Job& job = *job_;
  JobWatch& watch = *watch_;
  TrialChannel& channel = *channel_;
  const Instant now = Clock::now();
  keep_time(now);
  channel.serve();
  result_ = job.poll();
  if (result_ || !job.holds_devices()) ended_ = std::min(ended_, now);
  if (result_) channel.serve_the_rest();
  for (const auto& file : channel.take_written_files()) note_written(file);
  recorder_.read_output(job.take_output(), result_.has_value());
  keep_time(now);
  if (result_) {
    const bool terminated = !result_->failures.empty() &&
                            result_->failures.front().status.shell_code() == 128 + SIGTERM;
    decide_at_ =
        Clock::now() + (terminated && !recorder_.is_pruned() && !told_to_stop_ ? 500ms : 0ms);
    watch.job_ended(*result_);
    load_ = watch.load();
    watch_.reset();
    job_.reset();
    channel_.reset();
  } else {
    watch.look_if_due();
    stop_if_pruned();
    if (recorder_.is_to_pause() && !told_to_stop_) pause_if_due(now);
  }
}

void TrialRun::keep_time(Instant now) {
  Stint& stint = recorder_.stint();
  stint.duration = std::min(now, ended_) - started_;
  const std::size_t reports = recorder_.curve().own_reports();
  if (reports == 0 || std::exchange(reports_timed_, reports) == reports) return;
  last_report_ = now;
  if (first_report_ == never || reports < reports_at_first_) {
    first_report_ = now;
    reports_at_first_ = reports;
  }
  if (reports == reports_at_first_) return;
  const Seconds each = (now - first_report_) / static_cast<double>(reports - reports_at_first_);
  stint.start_up = std::max<Seconds>(
      first_report_ - started_ - (each * static_cast<double>(reports_at_first_)), Seconds());
}

// Most scripts save just after they have printed, and few do it so that a signal cannot ruin it.
void TrialRun::pause_if_due(Instant now) {
  if (!job_ || (next_pause_look_ != never && now < next_pause_look_)) return;
  const pid_t keeper = job_->keeper();
  pause_asked_ = std::min(pause_asked_, now);
  const Stint& stint = recorder_.stint();
  const auto reports = static_cast<double>(std::max<std::size_t>(reports_timed_, 1));
  const auto step = std::chrono::duration_cast<Clock::duration>(
      (std::min(last_report_, now) - started_ - stint.start_up) / reports);
  const auto quiet = std::clamp<Clock::duration>(step / 10, 2ms, 5s);
  next_pause_look_ = now + std::clamp<Clock::duration>(quiet / 2, 2ms, 200ms);
  // It may as well end.
  if (recorder_.chooser().pacer().is_full_length(recorder_.curve().reports())) return;
  // A large checkpoint is worth the wait, but a script that writes all the time must stop too.
  const bool is_overdue = last_report_ != never && last_report_ > pause_asked_ + 200ms;
  const bool has_just_reported = now - std::min(last_report_, now) < quiet;
  if (!is_overdue &&
      (has_just_reported || is_being_saved(folder_, files_being_written(keeper), quiet))) {
    return;
  }
  told_to_stop_ = true;
  send({.signal = SIGTERM});
}

bool TrialRun::is_paused() const {
  if (!recorder_.curve().is_paused() || !result_) return false;
  const bool is_whole = recorder_.chooser().pacer().is_full_length(recorder_.curve().reports());
  return told_to_stop_ && !(is_whole && result_->succeeded());
}

void TrialRun::look_at_files() {
  if (!job_) return;
  for (const auto& file : files_being_written(job_->keeper())) note_written(file);
}

void TrialRun::note_written(const std::string& file) {
  constexpr std::size_t most = 1000;
  if (written_.size() < most && written_.insert(file).second) has_file_news_ = true;
}

void TrialRun::stop_if_pruned() {
  // Where only rank 0 has raised TrialPruned, the others would wait for it for ever.
  if (recorder_.is_pruned() && channel_ && channel_->has_leader_left())
    stop_at_ = std::min(stop_at_, Clock::now() + 2s);
  if (!recorder_.must_be_stopped() && Clock::now() < stop_at_) return;
  if (!std::exchange(told_to_stop_, true)) send({.signal = SIGTERM});
}

bool TrialRun::decide(bool search_is_stopping) {
  if (decided_ || !result_ || (Clock::now() < decide_at_ && !search_is_stopping)) return false;
  decided_ = true;
  interrupted_ =
      !recorder_.is_pruned() && !is_paused() && (search_is_stopping || result_->stop_signal != 0);
  crowded_out_ = !interrupted_ && !recorder_.is_pruned() && !is_paused() && !trial().is_control &&
                 load_.had_company && ran_out_of_gpu_memory(result_->failures);
  interrupted_ = interrupted_ || crowded_out_;
  return true;
}

int TrialRun::failed_rank() const {
  return result_ && !result_->failures.empty() ? first_cause(result_->failures).rank : 0;
}

std::string TrialRun::failure() const {
  if (!result_ || result_->succeeded()) return "";
  const std::string text = replace_all(describe(*result_, rendezvous_), "\n", "; ");
  const auto remedy = result_->failures.empty()
                          ? std::nullopt
                          : remedy_for(first_cause(result_->failures), command_);
  return remedy ? text + "; " + *remedy : text;
}

std::string TrialRun::failure_to_resume() const {
  const TrialPast& past = trial().past;
  const bool was_to_go_on = past.was_paused && !past.curve.empty() && !interrupted_;
  return was_to_go_on && recorder_.curve().own_reports() == 0 ? failure() : "";
}

TrialEnd TrialRun::end() const {
  TrialEnd end = recorder_.end(is_paused() || !failure_to_resume().empty());
  end.code_was_edited = code_was_edited_;
  // Not by the wall clock, which may have been stepped meanwhile.
  end.time = trial().started + (std::min(ended_, Clock::now()) - started_);
  if (end.state == TrialState::pruned || !result_ || result_->succeeded()) return end;
  end.state = TrialState::fail;
  end.values.clear();
  end.failure = failure();
  return end;
}

TrialFate TrialRun::fate() const {
  using enum TrialFate::Kind;
  const TrialEnd outcome = end();
  TrialFate::Kind kind = outcome.state == TrialState::fail ? failed : succeeded;
  if (kind == failed && code_was_edited_) kind = disturbed;
  // An error with a status of its own is a limit's, or the command's, such as a missing program.
  const bool is_our_error =
      result_ && !result_->error.empty() && result_->error_status == 0 && !result_->keeper_died;
  return {.kind = kind != succeeded && is_our_error ? not_started : kind,
          .id = trial().id,
          .devices = device_set_,
          .started = started_,
          .ended = ended_,
          .cause = outcome.failure,
          .code_version = trial().code.version,
          .is_rerun = trial().rerun_of.has_value()};
}

}  // namespace inspan
