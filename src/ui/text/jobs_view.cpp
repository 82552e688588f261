#include "ui/text/jobs_view.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/json.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/job/job_tally.h"
#include "ui/text/table.h"

namespace inspan {
namespace {

std::string state_text(const JobRecord& job) {
  if (job.state == "failed") return fmt::format("failed ({})", job.exit_status.value_or(0));
  if (job.state == "remote") return "on " + job.host;
  if (job.state != "waiting" || !job.is_held || job.after.empty()) return job.state;
  return job.after.size() <= 2 ? fmt::format("after {}", fmt::join(job.after, ","))
                               : "after " + count_of(job.after.size(), "job");
}

Row job_row(const JobRecord& job) {
  const bool timed = job.ended || job.alive;
  return {std::to_string(job.id),
          job.name.empty() ? "-" : shorten(printable(job.name), 24),
          job.kind,
          state_text(job),
          job.devices.empty() ? "-" : fmt::to_string(fmt::join(job.devices, ",")),
          timed ? format_duration(job.ended.value_or(WallClock::now()) - job.started) : "-",
          job.command};
}

Row batch_row(std::span<const JobRecord> jobs) {
  const JobTally tally(jobs);
  JobRecord whole{.kind = "batch",
                  .started = jobs.front().started,
                  .ended = jobs.front().started,
                  .command = fmt::format("{}: {}", count_of(jobs.size(), "job"), tally.describe()),
                  .name = jobs.front().name};
  std::set<int> devices;
  for (const auto& job : jobs) {
    if (job.alive) devices.insert(job.devices.begin(), job.devices.end());
    whole.ended = std::max(whole.ended, job.is_under_way() ? WallClock::now() : job.ended);
  }
  whole.devices.assign(devices.begin(), devices.end());
  Row row = job_row(whole);
  row[0] = fmt::format("{}-{}", jobs.front().id, jobs.back().id);
  row[3] = tally.state();
  return row;
}

}  // namespace

std::string jobs_table(std::span<const JobRecord> jobs, const JobsByBatch& batches,
                       std::size_t most_waiting, std::size_t width) {
  std::vector<Row> rows{{"JOB", "NAME", "KIND", "STATE", "DEVICES", "TIME", "COMMAND"}};
  std::set<std::string> summed_up;
  std::size_t waiting = 0;
  for (const auto& job : jobs) {
    if (!job.batch.empty() && batches.contains(job.name)) {
      if (summed_up.insert(job.name).second) rows.push_back(batch_row(batches.at(job.name)));
    } else if (job.state != "waiting" || ++waiting <= most_waiting) {
      rows.push_back(job_row(job));
    }
  }
  if (std::ranges::all_of(jobs, &std::string::empty, &JobRecord::name)) {
    for (Row& row : rows) row.erase(row.begin() + 1);
  }
  auto lines = render_table(std::move(rows), width);
  if (waiting > most_waiting)
    lines.push_back(
        fmt::format("and {} more that wait; inspan ps --all lists them", waiting - most_waiting));
  return join(lines, "\n") + "\n";
}

std::string jobs_json(std::span<const JobRecord> jobs, const JobsByBatch& batches) {
  Json list = Json::array();
  for (const auto& job : jobs) {
    list.push_back({{"id", job.id},
                    {"kind", job.kind},
                    {"state", job.state},
                    {"exit_status", or_null(job.exit_status)},
                    {"host", job.host},
                    {"pid", job.pid},
                    {"devices", job.devices},
                    {"started", format_local(job.started)},
                    {"ended", job.ended ? Json(format_local(*job.ended)) : Json()},
                    {"command", job.command},
                    {"cwd", job.working_folder},
                    {"git_commit", text_or_null(job.git_commit)},
                    {"study", text_or_null(job.study)},
                    {"folder", job.folder},
                    {"name", text_or_null(job.name)},
                    {"batch", text_or_null(job.batch)},
                    {"after", job.after}});
  }
  Json sums = Json::array();
  for (const auto& [name, members] : batches) {
    const JobTally tally(members);
    sums.push_back({{"name", name}, {"state", tally.state()}, {"counts", tally.counts()}});
  }
  Json all{{"jobs", list}};
  if (!batches.empty()) all["batches"] = sums;
  return dump_json(all, 2) + "\n";
}

}  // namespace inspan
