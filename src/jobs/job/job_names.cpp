#include "jobs/job/job_names.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

constexpr const char* rerun_file = "rerun";

bool is_job_name(const std::string& name) {
  return is_printable_name(name) && name.size() <= 100 && trim(name) == name &&
         name.find_first_of("/,") == std::string::npos && name.find_first_of("-.") != 0 &&
         !parse_integer(name) && !std::ranges::all_of(name, is_digit);
}

}  // namespace

void require_job_name(const std::string& name) {
  if (is_job_name(name)) return;
  throw UsageError(
      "\"{}\" cannot name a job; give --name up to 100 characters that are not a number, have no "
      "comma or slash, and do not start with a dash or a dot",
      shorten(printable(name), 120));
}

Path name_folder(const Path& jobs, const std::string& name) {
  return jobs.parent_path() / "names" / name;
}

std::vector<std::string> job_names(const Path& jobs) {
  return entry_names(name_folder(jobs, ""));
}

void put_under_name(const Path& jobs, const JobRecord& record) {
  if (record.name.empty()) return;
  make_folders(name_folder(jobs, record.name));
  open_file(name_folder(jobs, record.name) / std::to_string(record.id), O_WRONLY | O_CREAT);
}

void take_off_name(const Path& jobs, const JobRecord& record) {
  if (is_job_name(record.name))
    unlink((name_folder(jobs, record.name) / std::to_string(record.id)).c_str());
}

std::vector<JobRecord> jobs_named(const Path& jobs, const std::string& name) {
  if (!is_job_name(name)) return {};
  auto ids = numbered_entries(name_folder(jobs, name));
  std::ranges::reverse(ids);
  std::vector<JobRecord> found;
  std::map<std::string, WallTime> latest_starts;
  for (const int id : ids) {
    auto record = find_job(jobs, id);
    if (!record || record->name != name) continue;
    const auto [latest, is_latest] = latest_starts.try_emplace(record->task, record->started);
    const bool is_replaced = !is_latest && !record->is_under_way() && !record->has_succeeded() &&
                             record->ended.value_or(record->started) <= latest->second;
    if (!is_replaced) found.push_back(std::move(*record));
  }
  std::ranges::reverse(found);
  return found;
}

std::vector<JobRecord> jobs_of_batch(const Path& jobs, const std::string& name) {
  auto members = jobs_named(jobs, name);
  std::erase_if(members, [](const JobRecord& job) { return job.batch.empty(); });
  return members;
}

std::vector<JobRecord> find_jobs(const Path& jobs, std::span<const std::string> words) {
  std::map<std::int64_t, JobRecord> by_id;
  for (const auto& word : words) {
    for (const auto piece : split(word, ',')) {
      const std::string name(trim(piece));
      const auto id = parse_integer(name);
      if (id ? *id < 1 : !is_job_name(name))
        throw UsageError("\"{}\" is neither the id of a job nor a name", printable(name));
      auto records = id ? std::vector{read_job(jobs, *id)} : jobs_named(jobs, name);
      if (records.empty()) {
        auto others = job_names(jobs);
        std::erase(others, name);
        throw UsageError("you have no job named \"{}\"{}\ninspan ps --all lists yours", name,
                         suggestion(name, others));
      }
      for (auto& record : records) by_id[record.id] = std::move(record);
    }
  }
  std::vector<JobRecord> found;
  for (auto& [id, record] : by_id) found.push_back(std::move(record));
  return found;
}

void note_rerun(const JobRecord& earlier, std::int64_t id) {
  replace_file(earlier.folder / rerun_file, std::to_string(id), Durability::cached);
}

JobRecord latest_rerun(JobRecord record) {
  for (;;) {
    const auto id = parse_integer(read_file(record.folder / rerun_file).value_or(""));
    auto later =
        id > record.id ? find_job(record.folder.parent_path(), id.value_or(0)) : std::nullopt;
    if (!later) return record;
    record = std::move(*later);
  }
}

}  // namespace inspan
