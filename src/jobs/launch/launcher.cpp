#include "jobs/launch/launcher.h"

#include <unistd.h>

#include "base/terminal_text.h"
#include "jobs/job/job_names.h"
#include "jobs/launch/python_hooks.h"
#include "jobs/launch/python_package.h"

namespace inspan {
namespace {

void place_on(const std::vector<int>& devices, JobRecord& record) {
  record.devices = devices;
  record.state = devices.empty() ? "waiting" : "running";
}

}  // namespace

Launcher::Launcher(bool detach, LauncherOutput output)
    : output_(std::move(output)), detached_(detach) {
  if (detach) detachment_.emplace();
}

Launcher::Launcher(Detachment detachment, LauncherOutput output)
    : output_(std::move(output)), detached_(true), detachment_(std::move(detachment)) {}

void Launcher::register_job(JobRecord record, const JobPlan& plan) {
  after_ = plan.after;
  if (!plan.notify.empty()) notifier_.emplace(plan.notify);
  notifies_end_ = plan.notifies_end;
  record.name = plan.name;
  record.batch = plan.batch;
  record.task = plan.task;
  record.after = after_.all();
  record.is_held = !record.after.empty();
  const bool needs_record = detached_ || notifier_ || !plan.name.empty();
  try {
    const JobEntry& entry = entry_.emplace(jobs_folder(current_environment()), std::move(record));
    if (!plan.invocation.arguments.empty())
      store_invocation(entry.record().folder, plan.invocation);
    if (plan.reruns) note_rerun(*plan.reruns, entry.record().id);
  } catch (const Error& error) {
    if (needs_record) throw;
    say("warning",
        fmt::format("{}\nthe job runs, but has no log and no entry in inspan ps", error.what()));
  }
}

void Launcher::equip(JobOptions& options) {
  offer_python_package(jobs_folder(options.environment).parent_path(), options.environment);
  if (!entry_) return;
  options.log_folder = entry_->record().folder;
  options.held_fds.push_back(entry_->lock_fd());
  options.environment["INSPAN_JOB"] = std::to_string(entry_->record().id);
  if (options.limits.stall > 0s || options.limits.stall_warning > 0s)
    options.python_hooks.emplace_back("stacks");
  install_python_hooks(entry_->record().folder, options.python_hooks, options.environment);
  options.on_trouble = [this](const std::string& event, const std::string& text) {
    // The trials of a search tend to have the same trouble.
    if (Clock::now() < quiet_until_[event]) return;
    quiet_until_[event] = Clock::now() + 10min;
    notify(event, text, 0s);
  };
}

std::optional<int> Launcher::pass_gate(JobControl& control, const Path& lease_folder) {
  const auto ids = after_.all();
  if (ids.empty()) return std::nullopt;
  const Path jobs = jobs_folder(current_environment());
  JobGate& gate = gate_.emplace(jobs, after_, lease_folder);
  say("inspan", ids.size() == 1 ? fmt::format("waiting for job {}", ids.front())
                                : fmt::format("waiting for {} jobs, from {} to {}", ids.size(),
                                              ids.front(), ids.back()));
  ready();
  const auto failed = gate.wait(control);
  if (control.stop_signal() != 0) return stopped_by(control.stop_signal());
  update([](JobRecord& record) { record.is_held = false; });
  if (!failed) return std::nullopt;
  say("error", fmt::format("skipped, since {} {}\nlog: inspan logs {}", failed->label(),
                           failed->fate(), failed->id));
  end_state_ = "skipped";
  return own_failure;
}

std::optional<int> Launcher::pass_gate(const Path& lease_folder) {
  if (after_.all().empty()) return std::nullopt;
  JobControl control;
  const auto status = pass_gate(control, lease_folder);
  leave_gate();
  return status;
}

void Launcher::ready() {
  if (!detachment_ || !entry_) return;
  output_.message(labelled(
      "inspan", fmt::format("detached; follow it with: inspan logs {} -f", entry_->record().id)));
  output_.result(fmt::format("{}\n", entry_->record().id));
  detachment_->complete();
  detachment_.reset();
}

void Launcher::update(const std::function<void(JobRecord&)>& change) {
  if (entry_) entry_->update(change);
}

void Launcher::set_devices(const std::vector<int>& indices) {
  update([&](JobRecord& record) { place_on(indices, record); });
}

Instant Launcher::set_search_standing(const std::vector<int>& indices,
                                      const SearchStanding& standing) {
  if (!entry_ || (entry_->record().devices == indices && entry_->record().search == standing))
    return never;
  if (Clock::now() < next_standing_) return next_standing_;
  next_standing_ = Clock::now() + 1s;
  update([&](JobRecord& record) {
    place_on(indices, record);
    record.search = standing;
  });
  return never;
}

void Launcher::log(std::string_view text) const {
  if (entry_) entry_->log(text);
}

void Launcher::say(std::string_view label, const std::string& text) {
  if (label == "error") error_ = text;
  const std::string lines = labelled(label, text);
  log(lines);
  output_.message(lines);
}

int Launcher::run_and_record(int failure_status, const std::function<int()>& work) {
  int status = failure_status;
  try {
    status = work();
  } catch (const Error& error) {
    say("error", error.what());
    status = error.exit_status().value_or(failure_status);
  }
  leave_gate();
  if (end_state_.empty()) end_state_ = status == 0 ? "done" : "failed";
  if (entry_) entry_->finish(status, end_state_);
  // Long enough for most, so that the message has gone when `inspan wait` returns.
  if (notifies_end_) notify(end_state_, error_, 2s);
  return status;
}

void Launcher::notify(const std::string& event, const std::string& detail,
                      Clock::duration patience) {
  if (!notifier_ || !entry_) return;
  const JobRecord& job = entry_->record();
  if (const auto fault =
          notifier_->send(job_facts(job, event, detail), job.folder / job_output_file, patience))
    say("warning", fmt::format("{}; its output is in: inspan logs {}", *fault, job.id));
}

int Launcher::stopped_by(int signal) {
  end_state_ = "stopped";
  return 128 + signal;
}

}  // namespace inspan
