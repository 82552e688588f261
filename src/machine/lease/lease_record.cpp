#include "machine/lease/lease_record.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/terminal_text.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

constexpr std::string_view prefix = "lease-";

}  // namespace

std::string lease_file_name(std::string_view id) {
  return fmt::format("{}{}", prefix, id);
}

std::string to_text(const LeaseRecord& record) {
  return dump_json({{"version", 1},
                    {"pid", record.pid},
                    {"since", to_unix_seconds(record.since)},
                    {"devices", record.uuids},
                    {"command", shorten(record.command, 1000)},
                    {"share", record.share},
                    {"job", record.job}});
}

std::optional<LeaseRecord> parse_lease_record(const PostedText& posted) {
  const Json json = parse_json(posted.text);
  try {
    if (!json.at("pid").is_number_integer()) return std::nullopt;
    return LeaseRecord{.id = printable(posted.name.substr(prefix.size())),
                       .owner = posted.owner,
                       .pid = json.at("pid"),
                       .since = from_unix_seconds(json.at("since")),
                       .uuids = json.at("devices"),
                       .command = printable(json.at("command").get<std::string>()),
                       .share = std::min(count_in(json, "share").value_or(0), 1024 * gibibyte),
                       .job = shorten(printable(json.value("job", "")), 80)};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::vector<LeaseRecord> live_leases(const LeaseFolder& folder) {
  std::vector<LeaseRecord> records;
  for (const auto& posted : folder.locked_records(prefix)) {
    if (auto record = parse_lease_record(posted)) records.push_back(std::move(*record));
  }
  return records;
}

std::string describe(const LeaseRecord& record) {
  return fmt::format("{}'s {}, pid {}: {}", user_name(record.owner),
                     record.job.empty() ? "job" : record.job, record.pid,
                     shorten(record.command, 60));
}

}  // namespace inspan
