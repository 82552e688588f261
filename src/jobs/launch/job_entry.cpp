#include "jobs/launch/job_entry.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.h"
#include "machine/os/file_lock.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

void remove_old_jobs(const Path& jobs, std::int64_t newest) {
  constexpr int always_kept = 1000;
  for (const auto& record : read_jobs(jobs)) {
    const bool old = WallClock::now() - record.ended.value_or(record.started) > 24h * 90;
    if (!old || record.id > newest - always_kept || record.alive || record.state == "remote")
      continue;
    std::error_code ignored;
    std::filesystem::remove_all(record.folder, ignored);
  }
}

// Creating a folder is atomic, even on NFS.
std::int64_t take_id(const Path& jobs) {
  make_folders(jobs);
  const auto taken = numbered_entries(jobs);
  for (std::int64_t id = taken.empty() ? 1 : taken.back() + std::int64_t{1};; ++id) {
    // Private, since logs and command lines may hold secrets.
    if (mkdir((jobs / std::to_string(id)).c_str(), 0700) == 0) return id;
    if (errno != EEXIST) throw_errno("create a folder in " + jobs.string());
  }
}

// A launcher or keeper that is stopped cannot end its job.
void wake_holders(const Path& lock) {
  for (const pid_t pid : numbered_entries("/proc")) {
    const auto process = read_process_stat(pid);
    if (!process || process->state != 'T') continue;
    for (std::error_code ignored; const auto& [link, target] : open_files(pid)) {
      if (target.ends_with(job_lock_file) && std::filesystem::equivalent(link, lock, ignored)) {
        signal_process(pid, process->start_ticks, SIGCONT);
      }
    }
  }
}

}  // namespace

JobEntry::JobEntry(const Path& jobs, JobRecord record) : record_(std::move(record)) {
  std::error_code ignored;
  record_.id = take_id(jobs);
  record_.host = host_name();
  record_.boot = boot_id();
  record_.pid = getpid();
  record_.start_ticks = own_start_ticks();
  record_.started = WallClock::now();
  record_.working_folder = std::filesystem::current_path(ignored);
  record_.folder = jobs / std::to_string(record_.id);
  lock_ = open_file(record_.folder / job_lock_file, O_RDWR | O_CREAT);
  // Only a passing look by `ps` can be in the way.
  while (!try_lock(lock_)) std::this_thread::sleep_for(1ms);
  replace_file(record_.folder / job_record_file, to_text(record_), Durability::cached);
  if (record_.id % 500 == 0) remove_old_jobs(jobs, record_.id);
}

void JobEntry::update(const std::function<void(JobRecord&)>& change) {
  change(record_);
  try {
    replace_file(record_.folder / job_record_file, to_text(record_), Durability::cached);
  } catch (const Error&) {
    return;
  }
}

void JobEntry::finish(int exit_status, bool stopped) {
  update([&](JobRecord& record) {
    record.state = exit_status == 0 ? "done" : "failed";
    if (stopped) record.state = "stopped";
    record.ended = WallClock::now();
    record.exit_status = exit_status;
  });
}

void JobEntry::log(std::string_view text) const {
  // Opened each time, because the keeper may have rotated it.
  const Path path = record_.folder / job_output_file;
  const Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return;
  char last = '\n';
  const bool mid_line =
      pread(file.get(), &last, 1, lseek(file.get(), 0, SEEK_END) - 1) == 1 && last != '\n';
  write_all(file.get(), (mid_line ? "\n" : "") + std::string(text));
}

void stop_job(const JobRecord& record, bool kill_at_once) {
  const auto is_alive = [&] { return read_job(record.folder.parent_path(), record.id).alive; };
  // Without the launcher, a keeper ends the job by itself.
  const bool reached = record.boot == boot_id() && signal_process(record.pid, record.start_ticks,
                                                                  kill_at_once ? SIGKILL : SIGTERM);
  const Instant start = Clock::now();
  for (Instant wake_at = start; is_alive(); std::this_thread::sleep_for(10ms)) {
    if (Clock::now() < wake_at) continue;
    wake_holders(record.folder / job_lock_file);
    wake_at += 1s;
    if (reached || Clock::now() < start + 30s) continue;
    throw Error(
        "job {} is alive, but its launcher cannot be seen from here; if it runs in another "
        "container, stop it there",
        record.id);
  }
}

}  // namespace inspan
