#include "jobs/launch/launcher.h"

#include <unistd.h>

#include "base/terminal_text.h"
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

void Launcher::register_job(JobRecord record, JobOptions& options) {
  offer_python_package(jobs_folder(options.environment).parent_path(), options.environment);
  try {
    const JobEntry& entry = entry_.emplace(jobs_folder(options.environment), std::move(record));
    options.log_folder = entry.record().folder;
    options.held_fds.push_back(entry.lock_fd());
    options.environment["INSPAN_JOB"] = std::to_string(entry.record().id);
    if (options.limits.stall > 0s || options.limits.stall_warning > 0s)
      options.python_hooks.emplace_back("stacks");
    install_python_hooks(entry.record().folder, options.python_hooks, options.environment);
  } catch (const Error& error) {
    if (detached_) throw;
    say("warning",
        fmt::format("{}\nthe job runs, but has no log and no entry in inspan ps", error.what()));
  }
}

void Launcher::ready() {
  if (!detachment_ || !entry_) return;
  output_.message(labelled(
      "inspan", fmt::format("detached; follow it with: inspan logs {} -f", entry_->record().id)));
  output_.result(fmt::format("{}\n", entry_->record().id));
  detachment_->complete();
  detachment_.reset();
}

std::optional<std::int64_t> Launcher::id() const {
  return entry_ ? std::optional(entry_->record().id) : std::nullopt;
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

void Launcher::say(std::string_view label, const std::string& text) const {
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
  if (entry_) entry_->finish(status, stopped_);
  return status;
}

int Launcher::stopped_by(int signal) {
  stopped_ = true;
  return 128 + signal;
}

}  // namespace inspan
