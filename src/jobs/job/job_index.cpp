#include "jobs/job/job_index.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "jobs/job/job_names.h"

namespace inspan {
namespace {

struct IdHint {
  std::int64_t newest = 0;
  std::int64_t oldest = 0;  // that has not been considered for removal
};

IdHint list_ids(const Path& jobs) {
  const auto taken = numbered_entries(jobs);
  return taken.empty() ? IdHint{0, 1} : IdHint{taken.back(), taken.front()};
}

IdHint read_id_hint(const Path& file, const Path& jobs) {
  const Json json = parse_json(read_file(file, kibibyte).value_or(""));
  const auto number = [&](const char* key) {
    return static_cast<int>(count_in(json, key).value_or(0));
  };
  std::error_code ignored;
  const bool holds = number("newest") > 0 && number("oldest") > 0 &&
                     std::filesystem::exists(jobs / std::to_string(number("newest")), ignored);
  return holds ? IdHint{number("newest"), number("oldest")} : list_ids(jobs);
}

// Each launch removes a few, which is more than it adds.
void remove_old_jobs(const Path& jobs, IdHint& hint) {
  constexpr int always_kept = 1000;
  for (int step = 0; step < 3 && hint.oldest <= hint.newest - always_kept; ++step, ++hint.oldest) {
    const auto record = find_job(jobs, hint.oldest);
    if (!record || record->is_under_way()) continue;
    if (WallClock::now() - record->ended.value_or(record->started) <= 24h * 90) return;
    take_off_name(jobs, *record);
    std::error_code ignored;
    std::filesystem::remove_all(record->folder, ignored);
  }
}

}  // namespace

std::int64_t take_job_id(const Path& jobs) {
  make_folders(jobs);
  const Path file = jobs.parent_path() / "job-ids.json";
  IdHint hint = read_id_hint(file, jobs);
  // Creating a folder is atomic, even on NFS. It is private, since logs and command lines may hold
  // secrets.
  for (int tries = 1; mkdir((jobs / std::to_string(++hint.newest)).c_str(), 0700) != 0; ++tries) {
    if (errno != EEXIST) throw_errno("create a folder in " + jobs.string());
    if (tries == 20) hint = list_ids(jobs);
  }
  remove_old_jobs(jobs, hint);
  // At one width and in place, since replacing a file can cost a write to the disk.
  const Fd out(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  write_all(out.get(),
            fmt::format("{:<63}\n", dump_json({{"newest", hint.newest}, {"oldest", hint.oldest}})));
  return hint.newest;
}

std::vector<JobRecord> jobs_under_way(const Path& jobs) {
  // Of the jobs up to "checked", all but those in "open" have ended. "started" is that job's, and
  // shows that the ids have not begun anew.
  const Path file = jobs.parent_path() / "jobs-under-way.json";
  const Json known = parse_json(read_file(file).value_or(""));
  int checked = 0;
  std::vector<int> ids;
  try {
    const auto last = find_job(jobs, known.at("checked"));
    if (last && known.at("started") == format_utc(last->started)) {
      ids = known.at("open").get<std::vector<int>>();
      checked = known.at("checked");
    }
  } catch (const Json::exception&) {
    ids.clear();
  }
  const auto all = numbered_entries(jobs);
  ids.insert(ids.end(), std::ranges::upper_bound(all, checked), all.end());

  std::vector<JobRecord> found;
  std::vector<int> open;
  std::optional<JobRecord> newest;
  for (const int id : ids) {
    auto record = find_job(jobs, id);
    // A folder without a record is one that is being made. A job that has ended on another host may
    // still have processes there, but counts as ended.
    if (record ? record->is_under_way() : std::ranges::binary_search(all, id)) open.push_back(id);
    if (record && record->is_under_way()) found.push_back(*record);
    if (record && id > checked) newest = std::move(record);
  }
  if (!newest || newest->id < checked + 100) return found;
  std::erase_if(open, [&](int id) { return id > newest->id; });
  try {
    replace_file(
        file,
        dump_json(
            {{"checked", newest->id}, {"started", format_utc(newest->started)}, {"open", open}}),
        Durability::cached);
  } catch (const Error&) {
    return found;
  }
  return found;
}

}  // namespace inspan
