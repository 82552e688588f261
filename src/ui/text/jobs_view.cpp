#include "ui/text/jobs_view.h"

#include <fmt/ranges.h>

#include "base/json.h"
#include "base/text.h"
#include "ui/text/table.h"

namespace inspan {

std::string jobs_table(std::span<const JobRecord> jobs, std::size_t width) {
  std::vector<Row> rows{{"JOB", "KIND", "STATE", "DEVICES", "TIME", "COMMAND"}};
  for (const auto& job : jobs) {
    std::string state = job.state;
    if (state == "failed") state += fmt::format(" ({})", job.exit_status.value_or(0));
    if (state == "remote") state = "on " + job.host;
    const bool timed = job.ended || job.alive;
    rows.push_back(
        {std::to_string(job.id), job.kind, state,
         job.devices.empty() ? "-" : fmt::to_string(fmt::join(job.devices, ",")),
         timed ? format_duration(job.ended.value_or(WallClock::now()) - job.started) : "-",
         job.command});
  }
  return join(render_table(std::move(rows), width), "\n") + "\n";
}

std::string jobs_json(std::span<const JobRecord> jobs) {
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
                    {"folder", job.folder}});
  }
  return dump_json({{"jobs", list}}, 2) + "\n";
}

}  // namespace inspan
