#include "jobs/job/job_record.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/json.h"
#include "machine/os/file_lock.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

JobRecord parse_record(const Json& json) {
  JobRecord record{.kind = json.at("kind"),
                   .state = json.at("state"),
                   .host = json.at("host"),
                   .boot = json.at("boot_id"),
                   .pid = json.at("pid"),
                   .start_ticks = json.at("start_ticks"),
                   .started = from_unix_seconds(json.at("started")),
                   .command = json.at("command"),
                   .working_folder = json.at("cwd"),
                   .devices = json.at("devices"),
                   .first_rank = json.at("first_rank"),
                   .ranks = json.at("ranks"),
                   .study = json.at("study"),
                   .name = json.value("name", ""),
                   .batch = json.value("batch", ""),
                   .task = json.value("task", ""),
                   .after = json.value("after", Json::array()),
                   .is_held = json.value("held", false)};
  if (const Json commit = json.value("git_commit", Json()); commit.is_string())
    record.git_commit = commit;
  if (!json.at("ended").is_null()) record.ended = from_unix_seconds(json.at("ended"));
  if (!json.at("exit_status").is_null()) record.exit_status = json.at("exit_status").get<int>();
  if (const Json search = json.value("search", Json()); search.is_object()) {
    record.search = {.finished = search.at("finished"),
                     .metric = search.at("metric"),
                     .best = number_from_json(search.at("best"))};
    if (!search.at("total").is_null()) record.search->total = search.at("total").get<std::size_t>();
  }
  return record;
}

Json standing_json(const std::optional<SearchStanding>& search) {
  if (!search) return nullptr;
  return {{"finished", search->finished},
          {"total", or_null(search->total)},
          {"metric", search->metric},
          {"best", search->best ? number_to_json(*search->best) : Json()}};
}

}  // namespace

std::string JobRecord::label() const {
  return fmt::format("job {}{}", id, name.empty() ? "" : " (" + name + ")");
}

std::string JobRecord::fate() const {
  if (state == "failed") return fmt::format("has failed with status {}", exit_status.value_or(0));
  if (state == "remote") return "is on " + host;
  return (state == "done" || !(ended || state == "killed") ? "is " : "was ") + state;
}

std::optional<JobRecord> find_job(const Path& jobs, std::int64_t id) {
  const Path folder = jobs / std::to_string(id);
  // The lock first: a job that ends between the two reads has then written its last record.
  const Fd lock(open((folder / job_lock_file).c_str(), O_RDONLY | O_CLOEXEC));
  const bool locked = lock && is_locked(lock);
  JobRecord record;
  try {
    record = parse_record(parse_json(read_file(folder / job_record_file).value_or("")));
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  record.id = id;
  record.folder = folder;
  const bool here = record.host == host_name() || record.boot == boot_id();
  record.alive = here && locked;
  if (!record.ended && !record.alive) record.state = here ? "killed" : "remote";
  return record;
}

Path jobs_folder(const Environment& environment) {
  Path state = lookup(environment, "XDG_STATE_HOME").value_or("");
  if (!state.is_absolute()) state = home_folder(environment) / ".local/state";
  return state / "inspan/jobs";
}

std::string to_text(const JobRecord& record) {
  return dump_json({{"version", 1},
                    {"kind", record.kind},
                    {"state", record.state},
                    {"host", record.host},
                    {"boot_id", record.boot},
                    {"pid", record.pid},
                    {"start_ticks", record.start_ticks},
                    {"started", to_unix_seconds(record.started)},
                    {"ended", record.ended ? Json(to_unix_seconds(*record.ended)) : Json()},
                    {"exit_status", or_null(record.exit_status)},
                    {"command", record.command},
                    {"cwd", record.working_folder},
                    {"git_commit", text_or_null(record.git_commit)},
                    {"devices", record.devices},
                    {"first_rank", record.first_rank},
                    {"ranks", record.ranks},
                    {"study", record.study},
                    {"search", standing_json(record.search)},
                    {"name", record.name},
                    {"batch", record.batch},
                    {"task", record.task},
                    {"after", record.after},
                    {"held", record.is_held}});
}

JobRecord read_job(const Path& jobs, std::int64_t id) {
  if (auto record = find_job(jobs, id)) return *record;
  throw Error("you have no job {}; inspan ps --all lists yours", id);
}

std::vector<JobRecord> read_jobs(const Path& jobs) {
  std::vector<JobRecord> records;
  for (const int id : numbered_entries(jobs)) {
    if (auto record = find_job(jobs, id)) records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace inspan
