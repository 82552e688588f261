#include "jobs/launch/job_entry.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "base/error.h"
#include "jobs/job/job_index.h"
#include "jobs/job/job_names.h"
#include "machine/os/file_lock.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

// A launcher or keeper that is stopped cannot end its job.
void wake_holders(std::span<const JobRecord> jobs) {
  for (const pid_t pid : numbered_entries("/proc")) {
    const auto process = read_process_stat(pid);
    if (!process || process->state != 'T') continue;
    for (std::error_code ignored; const auto& file : open_files(pid)) {
      const auto is_its = [&](const JobRecord& job) {
        return std::filesystem::equivalent(file.first, job.folder / job_lock_file, ignored);
      };
      if (Path(file.second).filename() == job_lock_file && std::ranges::any_of(jobs, is_its))
        signal_process(pid, process->start_ticks, SIGCONT);
    }
  }
}

}  // namespace

JobEntry::JobEntry(const Path& jobs, JobRecord record) : record_(std::move(record)) {
  std::error_code ignored;
  record_.id = take_job_id(jobs);
  record_.host = host_name();
  record_.boot = boot_id();
  record_.pid = getpid();
  record_.start_ticks = own_start_ticks();
  record_.started = WallClock::now();
  if (record_.working_folder.empty())
    record_.working_folder = std::filesystem::current_path(ignored);
  record_.folder = jobs / std::to_string(record_.id);
  lock_ = open_file(record_.folder / job_lock_file, O_RDWR | O_CREAT);
  // Only a passing look by `ps` can be in the way.
  while (!try_lock(lock_)) std::this_thread::sleep_for(1ms);
  replace_file(record_.folder / job_record_file, to_text(record_), Durability::cached);
  put_under_name(jobs, record_);
}

void JobEntry::update(const std::function<void(JobRecord&)>& change) {
  change(record_);
  try {
    replace_file(record_.folder / job_record_file, to_text(record_), Durability::cached);
  } catch (const Error&) {
    return;
  }
}

void JobEntry::finish(int exit_status, const std::string& state) {
  update([&](JobRecord& record) {
    record.state = state;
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

void stop_jobs(std::vector<JobRecord> jobs, bool kill_at_once) {
  // From the back of the queue, or one would start on the devices that another has just left.
  std::ranges::sort(
      jobs, {}, [](const JobRecord& job) { return std::pair(job.state != "waiting", -job.id); });
  std::set<std::int64_t> reached;
  for (const JobRecord& job : jobs) {
    // Without the launcher, a keeper ends the job by itself.
    if (job.boot == boot_id() &&
        signal_process(job.pid, job.start_ticks, kill_at_once ? SIGKILL : SIGTERM))
      reached.insert(job.id);
  }
  const Instant start = Clock::now();
  Instant wake_at = start;
  for (const JobRecord& job : jobs) {
    for (; read_job(job.folder.parent_path(), job.id).alive; std::this_thread::sleep_for(10ms)) {
      if (Clock::now() < wake_at) continue;
      wake_holders(jobs);
      wake_at = Clock::now() + 1s;
      if (reached.contains(job.id) || Clock::now() < start + 30s) continue;
      throw Error(
          "job {} is alive, but its launcher cannot be seen from here; if it runs in another "
          "container, stop it there",
          job.id);
    }
  }
}

}  // namespace inspan
