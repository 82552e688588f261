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

// Empty if it names none that is set.
std::string hash_of_variables(const BatchLine& line, const Environment& environment) {
  std::string values;
  const auto pieces = split(line.text, '$');
  for (auto piece : std::span(pieces).subspan(1)) {
    if (piece.starts_with('{')) piece.remove_prefix(1);
    const auto end = std::ranges::find_if(
        piece, [](char c) { return !is_letter(c) && !is_digit(c) && c != '_'; });
    const std::string name(piece.begin(), end);
    // These change from one login to the next, or Inspan sets them for the job.
    if (name.ends_with("PATH") || name.starts_with("INSPAN_") || name == "CUDA_VISIBLE_DEVICES")
      continue;
    if (const auto value = lookup(environment, name)) values += *value + '\n';
  }
  return values.empty() ? "" : "-" + stable_hash(values);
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
                    const Environment& environment, const std::string& file,
                    std::span<const JobRecord> earlier) {
  std::set<std::string> succeeded;
  std::set<std::string> under_way;
  for (const JobRecord& job : earlier) {
    if (job.has_succeeded()) succeeded.insert(job.task);
    if (job.is_under_way()) under_way.insert(job.task);
  }
  BatchWork work;
  std::set<std::string> current;
  std::map<std::string, std::size_t> repeats;
  for (const BatchLine& line : lines) {
    // Spaces and quotes that make no difference do not make another task.
    const std::string command = line.is_plain ? shell_line(line.commands.front().words) : line.text;
    const std::string key = stable_hash(
        fmt::format("{}\n{}\n{}", working_folder.string(), command, repeats[command]++));
    current.insert(key);
    const std::string& task = work.tasks.emplace_back(key + hash_of_variables(line, environment));
    if (succeeded.contains(task)) {
      ++work.succeeded;
    } else if (under_way.contains(task)) {
      ++work.under_way;
    } else {
      work.to_queue.push_back(work.tasks.size() - 1);
    }
  }
  for (const JobRecord& job : earlier) {
    if (job.batch != file || job.working_folder != working_folder || job.has_succeeded() ||
        current.contains(job.task.substr(0, job.task.find('-')))) {
      continue;
    }
    if (job.is_under_way()) {
      work.orphans.push_back(job.id);
    } else {
      work.obsolete.push_back(job);
    }
  }
  return work;
}

Fd lock_batch(const Path& jobs, const std::string& name) {
  Fd lock = open_batch_lock(jobs, name, "lock");
  while (!try_lock(lock)) std::this_thread::sleep_for(10ms);
  return lock;
}

bool notify_at_end(const Path& jobs, const std::string& name, const std::string& command) {
  Fd duty = open_batch_lock(jobs, name, "notifier");
  if (!try_lock(duty)) return false;
  Detachment::run([&](Detachment detachment) {
    try {
      detachment.complete();
      wait_and_notify(jobs, name, command, std::move(duty));
    } catch (const std::exception&) {
      return 1;
    }
    return 0;
  });
  return true;
}

}  // namespace inspan
