#include "jobs/job/health_report.h"

#include <fmt/format.h>

#include "machine/os/fd.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

constexpr const char* report_label = "inspan-health";

}  // namespace

Fd write_health_report(const HealthReport& report, Instant expires) {
  Json json = to_json(report.diagnosis);
  json["trial"] = report.trial;
  json["expires"] = Seconds(expires.time_since_epoch()).count();
  return memory_file(dump_json(json), report_label);
}

std::optional<HealthReport> read_health_report(pid_t keeper) {
  for (const auto& [link, target] : open_files(keeper)) {
    if (!target.starts_with(fmt::format("/memfd:{} ", report_label))) continue;
    const Json json = parse_json(read_file(link, mebibyte).value_or(""));
    auto diagnosis = parse_diagnosis(json);
    if (diagnosis && Clock::now().time_since_epoch() < Seconds(json.value("expires", 0.0)))
      return HealthReport{std::move(*diagnosis), json.value("trial", "")};
  }
  return std::nullopt;
}

}  // namespace inspan
