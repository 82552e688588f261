#include "ui/text/status_view.h"

#include <cmath>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include "base/json.h"
#include "base/secrets.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"
#include "ui/text/table.h"

namespace inspan {
namespace {

constexpr std::size_t most_queue_rows = 10;

std::string holder(const DeviceStatus& device) {
  const DeviceState& state = device.state;
  const std::string idle =
      device.idle_since ? ", idle for " + format_duration(WallClock::now() - *device.idle_since)
                        : "";
  if (!state.lease || !state.reason.empty()) return describe(state) + idle;
  return fmt::format("leased by {} for {}{}: {}", user_name(state.lease->owner),
                     format_duration(WallClock::now() - state.lease->since), idle,
                     state.lease->command);
}

std::vector<Row> share_rows(const Status& status) {
  std::vector<Row> rows{{"GPU", "SHARE", "USED", "USER", "TIME", "COMMAND"}};
  for (const auto& device : status.devices) {
    for (const HeldShare& share : device.state.shares) {
      rows.push_back({std::to_string(device.state.device.index), format_bytes(share.lease.share),
                      memory_text(share.used) + (share.is_outgrown() ? " (over its share)" : ""),
                      user_name(share.lease.owner),
                      format_duration(WallClock::now() - share.lease.since), share.lease.command});
    }
  }
  return rows;
}

std::vector<Row> device_rows(const Status& status) {
  const bool gpus = status.kind == DeviceKind::gpu;
  std::vector<Row> rows{gpus ? Row{"GPU", "NAME", "TEMP", "UTIL", "POWER", "MEMORY", "STATE"}
                             : Row{"CPU", "STATE"}};
  for (const auto& device : status.devices) {
    const auto& [state, sensors, idle_since] = device;
    Row& row = rows.emplace_back(1, std::to_string(state.device.index));
    if (gpus) {
      row.insert(
          row.end(),
          {state.device.name.empty() ? "-" : state.device.name, reading_text(sensors.celsius, "C"),
           reading_text(sensors.utilization_percent, "%"), reading_text(sensors.power_watts, "W"),
           memory_text(state.occupancy.memory_used) + "/" +
               memory_text(state.occupancy.memory_total)});
    }
    row.push_back(holder(device));
  }
  return rows;
}

std::vector<Row> process_rows(const Status& status) {
  std::vector<Row> rows{{"GPU", "PID", "USER", "MEMORY", "COMMAND"}};
  for (const auto& [state, sensors, idle_since] : status.devices) {
    for (const auto& process : state.occupancy.processes.value_or(std::vector<GpuProcess>())) {
      const auto details = read_process_details(process.pid);
      rows.push_back(
          {std::to_string(state.device.index), std::to_string(process.pid),
           details ? details->user : "-", memory_text(process.memory),
           details ? shell_line_without_passwords(details->command) : "(not visible from here)"});
    }
  }
  return rows;
}

std::vector<Row> queue_rows(const Status& status) {
  std::vector<Row> rows{{"WAITING", "PID", "USER", "WANTS", "COMMAND"}};
  for (const auto& ticket : status.queue | std::views::take(most_queue_rows)) {
    rows.push_back(
        {format_duration(WallClock::now() - ticket.since) + (ticket.stopped ? " (stopped)" : ""),
         std::to_string(ticket.pid), user_name(ticket.owner), wish_text(ticket.demand),
         ticket.command});
  }
  return rows;
}

// "and 1990 more: alice 1000, bob 990".
std::string rest_of_queue(const Status& status) {
  if (status.queue.size() <= most_queue_rows) return "";
  std::map<std::string, std::size_t> counts;
  for (const auto& ticket : status.queue | std::views::drop(most_queue_rows))
    ++counts[user_name(ticket.owner)];
  std::vector<std::string> parts;
  for (const auto& [user, count] : counts)
    parts.push_back(fmt::format("{} of {}", count, printable(user)));
  return fmt::format("and {} more: {}\n", status.queue.size() - most_queue_rows, join(parts, ", "));
}

Json mebibytes(const std::optional<Bytes>& bytes) {
  return bytes ? Json(*bytes / mebibyte) : Json();
}

Json ticket_json(const Ticket& ticket) {
  return {{"user", user_name(ticket.owner)},
          {"pid", ticket.pid},
          {"since", format_local(ticket.since)},
          {"count", ticket.demand.count},
          {"stopped", ticket.stopped},
          {"command", ticket.command},
          {"memory", ticket.demand.share > 0 ? mebibytes(ticket.demand.share) : Json()}};
}

Json process_json(const GpuProcess& process) {
  const auto details = read_process_details(process.pid);
  const bool named = details && !details->command.empty();
  Json words;
  if (details) std::ranges::transform(details->command, std::back_inserter(words), hide_passwords);
  return {{"username", details ? Json(details->user) : Json()},
          {"command", named ? Json(Path(details->command.front()).filename()) : Json()},
          {"full_command", words},
          {"gpu_memory_usage", mebibytes(process.memory)},
          {"cpu_percent", details ? Json(std::round(details->cpu_percent * 10) / 10) : Json()},
          {"cpu_memory_usage", details ? Json(details->resident) : Json()},
          {"pid", process.pid}};
}

Json holder_json(const std::optional<LeaseRecord>& lease) {
  return {{"id", lease ? Json(lease->id) : Json()},
          {"user", lease ? Json(user_name(lease->owner)) : Json()},
          {"pid", lease ? Json(lease->pid) : Json()},
          {"since", lease ? Json(format_local(lease->since)) : Json()},
          {"command", lease ? Json(lease->command) : Json()}};
}

// Of a shared device, the oldest share's.
Json lease_json(const DeviceState& state) {
  if (!state.shares.empty()) return holder_json(state.shares.front().lease);
  return state.lease || state.availability == Availability::leased ? holder_json(state.lease)
                                                                   : Json();
}

Json shares_json(const DeviceState& state) {
  Json list = Json::array();
  for (const auto& [lease, used] : state.shares) {
    list.push_back(holder_json(lease));
    list.back().update({{"memory", mebibytes(lease.share)}, {"memory.used", mebibytes(used)}});
  }
  return list;
}

Json device_json(const DeviceStatus& device) {
  const auto& [state, sensors, idle_since] = device;
  Json processes;
  if (state.occupancy.processes) {
    processes = Json::array();
    for (const auto& process : *state.occupancy.processes)
      processes.push_back(process_json(process));
  }
  return {
      {"index", state.device.index},
      {"uuid", text_or_null(state.device.uuid)},
      {"name", text_or_null(state.device.name)},
      {"temperature.gpu", or_null(sensors.celsius)},
      {"fan.speed", or_null(sensors.fan_percent)},
      {"utilization.gpu", or_null(sensors.utilization_percent)},
      {"utilization.memory", or_null(sensors.memory_traffic_percent)},
      {"utilization.enc", or_null(sensors.encoder_percent)},
      {"utilization.dec", or_null(sensors.decoder_percent)},
      {"power.draw", or_null(sensors.power_watts)},
      {"enforced.power.limit", or_null(sensors.power_limit_watts)},
      {"memory.used", mebibytes(state.occupancy.memory_used)},
      {"memory.total", mebibytes(state.occupancy.memory_total)},
      {"processes", processes},
      {"throttle", sensors.throttle ? Json(to_string(*sensors.throttle)) : Json()},
      {"state", to_string(state.availability)},
      {"reason", text_or_null(state.reason)},
      {"lease", lease_json(state)},
      {"shares", shares_json(state)},
      {"idle_seconds",
       idle_since ? Json(std::lround(Seconds(WallClock::now() - *idle_since).count())) : Json()}};
}

}  // namespace

std::string reading_text(const std::optional<unsigned>& value, std::string_view unit) {
  return value ? fmt::format("{}{}", *value, unit) : "-";
}

std::string memory_text(const std::optional<Bytes>& bytes) {
  return bytes ? format_bytes(*bytes) : "-";
}

std::string wish_text(const Demand& demand) {
  return fmt::format("{}{}", demand.count,
                     demand.share > 0 ? " x " + format_bytes(demand.share) : "");
}

std::string status_table(const Status& status, std::size_t width) {
  std::string text = join(render_table(device_rows(status), width), "\n") + "\n";
  for (const auto& rows : {share_rows(status), process_rows(status), queue_rows(status)}) {
    if (rows.size() > 1) text += "\n" + join(render_table(rows, width), "\n") + "\n";
  }
  return text + rest_of_queue(status);
}

std::string status_json(const Status& status, int indent) {
  Json devices = Json::array();
  for (const auto& device : status.devices) devices.push_back(device_json(device));
  Json queue = Json::array();
  for (const auto& ticket : status.queue) queue.push_back(ticket_json(ticket));
  return dump_json({{"hostname", host_name()},
                    {"driver_version", or_null(status.driver_version)},
                    {"query_time", format_local(WallClock::now())},
                    {"device_kind", status.kind == DeviceKind::gpu ? "gpu" : "cpu"},
                    {"gpus", devices},
                    {"queue", queue}},
                   indent) +
         "\n";
}

}  // namespace inspan
