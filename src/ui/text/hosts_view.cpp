#include "ui/text/hosts_view.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/terminal_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ui/text/table.h"

// The other host may have any release, so each key may be missing.
namespace inspan {
namespace {

Json member_of(const Json& object, const char* key) {
  return object.contains(key) ? object[key] : Json();
}

std::string remote_text(const Json& object, const char* key, std::string_view unit = "") {
  const Json value = member_of(object, key);
  if (value.is_number()) return dump_json(value) + std::string(unit);
  return value.is_string() ? shorten(printable(value.get<std::string>()), 200) : "-";
}

std::string remote_memory(const Json& object, const char* key) {
  const Json value = member_of(object, key);
  return value.is_number_unsigned() ? format_bytes(value.get<Bytes>() * mebibyte) : "-";
}

std::string remote_state(const Json& gpu) {
  const Json idle = member_of(gpu, "idle_seconds");
  const std::string idle_text =
      idle.is_number_unsigned() ? ", idle for " + format_duration(1s * idle.get<std::uint32_t>())
                                : "";
  if (const Json shares = member_of(gpu, "shares"); !shares.empty()) {
    std::set<std::string> users;
    for (const Json& share : shares) users.insert(remote_text(share, "user"));
    return fmt::format("shared by {} of {}{}", count_of(shares.size(), "job"),
                       fmt::join(users, ", "), idle_text);
  }
  std::string state = remote_text(gpu, "state");
  if (member_of(gpu, "reason").is_string()) return state + ": " + remote_text(gpu, "reason");
  const Json lease = member_of(gpu, "lease");
  if (!member_of(lease, "user").is_string()) return state;
  return fmt::format("{} by {}{}: {}", state, remote_text(lease, "user"), idle_text,
                     remote_text(lease, "command"));
}

void add_host_rows(const HostStatus& answer, std::vector<Row>& rows) {
  if (answer.status.is_null()) return rows.push_back({answer.host, "error: " + answer.error});
  const Json& devices = answer.status["gpus"];
  const std::size_t waiting = member_of(answer.status, "queue").size();
  if (member_of(answer.status, "device_kind") == "cpu" || devices.empty()) {
    const auto free = std::ranges::count_if(
        devices, [](const Json& device) { return member_of(device, "state") == "free"; });
    return rows.push_back(
        {answer.host, fmt::format("{} of {} free, {} waiting", free,
                                  count_of(devices.size(), "CPU device"), waiting)});
  }
  for (const Json& gpu : devices) {
    rows.push_back({answer.host, remote_text(gpu, "index"), remote_text(gpu, "name"),
                    remote_text(gpu, "utilization.gpu", "%"),
                    remote_memory(gpu, "memory.used") + "/" + remote_memory(gpu, "memory.total"),
                    std::to_string(waiting), remote_state(gpu)});
  }
}

}  // namespace

std::string hosts_table(std::span<const HostStatus> hosts, std::size_t width) {
  std::vector<Row> rows{{"HOST", "GPU", "NAME", "UTIL", "MEMORY", "QUEUE", "STATE"}};
  for (const auto& answer : hosts) add_host_rows(answer, rows);
  return join(render_table(std::move(rows), width), "\n") + "\n";
}

std::string hosts_json(std::span<const HostStatus> hosts, int indent) {
  Json list = Json::array();
  for (const auto& [host, status, error] : hosts) {
    list.push_back(status.is_null() ? Json::object() : status);
    list.back().update({{"host", host}, {"error", text_or_null(error)}});
  }
  return dump_json({{"hosts", list}}, indent) + "\n";
}

}  // namespace inspan
