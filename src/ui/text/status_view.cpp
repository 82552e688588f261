#include "ui/text/status_view.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"
#include "ui/text/table.h"

namespace inspan {
namespace {

std::string holder(const DeviceState& state) {
  if (!state.lease || !state.reason.empty()) return describe(state);
  return fmt::format("leased by {} for {}: {}", user_name(state.lease->owner),
                     format_duration(WallClock::now() - state.lease->since), state.lease->command);
}

std::vector<Row> device_rows(const Status& status) {
  const bool gpus = status.kind == DeviceKind::gpu;
  std::vector<Row> rows{gpus ? Row{"GPU", "NAME", "TEMP", "UTIL", "POWER", "MEMORY", "STATE"}
                             : Row{"CPU", "STATE"}};
  for (const auto& [state, sensors] : status.devices) {
    Row& row = rows.emplace_back(1, std::to_string(state.device.index));
    if (gpus) {
      row.insert(
          row.end(),
          {state.device.name.empty() ? "-" : state.device.name, reading_text(sensors.celsius, "C"),
           reading_text(sensors.utilization_percent, "%"), reading_text(sensors.power_watts, "W"),
           memory_text(state.occupancy.memory_used) + "/" +
               memory_text(state.occupancy.memory_total)});
    }
    row.push_back(holder(state));
  }
  return rows;
}

std::vector<Row> process_rows(const Status& status) {
  std::vector<Row> rows{{"GPU", "PID", "USER", "MEMORY", "COMMAND"}};
  for (const auto& [state, sensors] : status.devices) {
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
  for (const auto& ticket : status.queue) {
    rows.push_back(
        {format_duration(WallClock::now() - ticket.since) + (ticket.stopped ? " (stopped)" : ""),
         std::to_string(ticket.pid), user_name(ticket.owner), std::to_string(ticket.demand.count),
         ticket.command});
  }
  return rows;
}

Json ticket_json(const Ticket& ticket) {
  return {{"user", user_name(ticket.owner)},     {"pid", ticket.pid},
          {"since", format_local(ticket.since)}, {"count", ticket.demand.count},
          {"stopped", ticket.stopped},           {"command", ticket.command}};
}

Json mebibytes(const std::optional<Bytes>& bytes) {
  return bytes ? Json(*bytes / mebibyte) : Json();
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

Json lease_json(const DeviceState& state) {
  const auto& lease = state.lease;
  if (!lease && state.availability != Availability::leased) return nullptr;
  return {{"id", lease ? Json(lease->id) : Json()},
          {"user", lease ? Json(user_name(lease->owner)) : Json()},
          {"pid", lease ? Json(lease->pid) : Json()},
          {"since", lease ? Json(format_local(lease->since)) : Json()},
          {"command", lease ? Json(lease->command) : Json()}};
}

Json device_json(const DeviceStatus& device) {
  const auto& [state, sensors] = device;
  Json processes;
  if (state.occupancy.processes) {
    processes = Json::array();
    for (const auto& process : *state.occupancy.processes)
      processes.push_back(process_json(process));
  }
  return {{"index", state.device.index},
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
          {"lease", lease_json(state)}};
}

}  // namespace

std::string reading_text(const std::optional<unsigned>& value, std::string_view unit) {
  return value ? fmt::format("{}{}", *value, unit) : "-";
}

std::string memory_text(const std::optional<Bytes>& bytes) {
  return bytes ? format_bytes(*bytes) : "-";
}

std::string status_table(const Status& status, std::size_t width) {
  std::string text = join(render_table(device_rows(status), width), "\n") + "\n";
  for (const auto& rows : {process_rows(status), queue_rows(status)}) {
    if (rows.size() > 1) text += "\n" + join(render_table(rows, width), "\n") + "\n";
  }
  return text;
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
