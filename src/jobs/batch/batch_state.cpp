#include "jobs/batch/batch_state.h"

#include <fcntl.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/job/end_watch.h"
#include "jobs/job/job_names.h"
#include "jobs/launch/notifier.h"
#include "machine/os/detach.h"
#include "machine/os/file_lock.h"

namespace inspan {
namespace {

Fd open_batch_lock(const Path& jobs, const std::string& name, const char* file) {
  make_folders(name_folder(jobs, name));
  return open_file(name_folder(jobs, name) / file, O_RDWR | O_CREAT);
}

void wait_and_notify(const Path& jobs, const std::string& name, const std::string& command,
                     Fd duty) {
  for (;;) {
    EndWatch(jobs, ids_of(jobs_of_batch(jobs, name))).wait_for_all();
    Fd submissions = lock_batch(jobs, name);
    const auto members = jobs_of_batch(jobs, name);
    if (members.empty()) return;
    if (std::ranges::any_of(members, &JobRecord::is_under_way)) continue;
    duty.close();
    submissions.close();
    const Path log = members.back().folder / job_output_file;
    if (const auto fault = Notifier(command).send(batch_facts(name, members), log, 70s))
      write_all(open_file(log, O_WRONLY | O_CREAT | O_APPEND).get(), labelled("warning", *fault));
    return;
  }
}

}  // namespace

BatchWork work_left(std::span<const BatchLine> lines, const Path& working_folder,
                    const std::string& file, std::span<const JobRecord> earlier) {
  std::set<std::string> succeeded;
  std::set<std::string> under_way;
  for (const JobRecord& job : earlier) {
    if (job.has_succeeded()) succeeded.insert(job.task);
    if (job.is_under_way()) under_way.insert(job.task);
  }
  BatchWork work;
  std::map<std::string, std::size_t> repeats;
  for (const BatchLine& line : lines) {
    // Spaces and quotes that make no difference do not make another task.
    const std::string command = line.is_plain ? shell_line(line.commands.front().words) : line.text;
    const std::string& task = work.tasks.emplace_back(stable_hash(
        fmt::format("{}\n{}\n{}", working_folder.string(), command, repeats[command]++)));
    if (succeeded.contains(task)) {
      ++work.succeeded;
    } else if (under_way.contains(task)) {
      ++work.under_way;
    } else {
      work.to_queue.push_back(work.tasks.size() - 1);
    }
  }
  const std::set<std::string> current(work.tasks.begin(), work.tasks.end());
  std::ranges::copy_if(earlier, std::back_inserter(work.obsolete), [&](const JobRecord& job) {
    return job.batch == file && !job.has_succeeded() && !job.is_under_way() &&
           !current.contains(job.task);
  });
  return work;
}

Fd lock_batch(const Path& jobs, const std::string& name) {
  Fd lock = open_batch_lock(jobs, name, "lock");
  while (!try_lock(lock)) std::this_thread::sleep_for(10ms);
  return lock;
}

void notify_at_end(const Path& jobs, const std::string& name, const std::string& command) {
  Fd duty = open_batch_lock(jobs, name, "notifier");
  if (!try_lock(duty)) return;
  Detachment::run([&](Detachment detachment) {
    try {
      detachment.complete();
      wait_and_notify(jobs, name, command, std::move(duty));
    } catch (const std::exception&) {
      return 1;
    }
    return 0;
  });
}

}  // namespace inspan
