#include "ui/top/top_tables.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/host.h"
#include "ui/text/status_view.h"

namespace inspan {
namespace {

Cell number(std::string text, Tone tone = Tone::plain) {
  return {std::move(text), tone, true};
}

std::string cut(const std::string& text, std::size_t width) {
  return shorten(printable(text), width);
}

std::string graph(const std::deque<std::optional<double>>& shares, std::size_t width, Style style) {
  const auto levels = split(style.unicode ? "▁ ▂ ▃ ▄ ▅ ▆ ▇ █" : "_ . : - = + * #", ' ');
  const std::size_t count = std::min(width, shares.size());
  std::string text(width - count, ' ');
  for (std::size_t i = shares.size() - count; i < shares.size(); ++i) {
    const auto& share = shares[i];
    text += share ? levels[std::lround(std::clamp(*share, 0.0, 1.0) * 7)] : " ";
  }
  return text;
}

std::string short_name(std::string name, std::size_t width) {
  for (const char* brand : {"NVIDIA ", "GeForce ", "Tesla "}) name = replace_all(name, brand, "");
  return name.empty() ? "-" : to_ascii(printable(name)).substr(0, width);
}

// "0-3,6".
std::string ranges_of(const std::vector<int>& indices) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(indices[first])
                                 : fmt::format("{}-{}", indices[first], indices[last]));
  }
  return join(runs, ",");
}

Cell state_cell(const DeviceStatus& device, const Overview& overview) {
  const DeviceState& state = device.state;
  if (state.availability == Availability::unavailable) return {state.reason, Tone::bad};
  std::string text(to_string(state.availability));
  Tone tone = state.availability == Availability::free ? Tone::good : Tone::plain;
  if (state.lease) text = user_name(state.lease->owner);
  if (state.is_shared())
    text = fmt::format("{}, {} left", count_of(state.shares.size(), "share"),
                       format_bytes(state.room()));
  // Most jobs take a while to start on their GPUs.
  if (device.idle_since && WallClock::now() > *device.idle_since + 1min) {
    text += ", idle " + format_duration(WallClock::now() - *device.idle_since);
    tone = Tone::warning;
  }
  if (state.availability == Availability::busy) {
    tone = Tone::warning;
    const auto user = std::ranges::find_if(overview.processes, [&](const ListedProcess& process) {
      return process.gpu == state.device.index && process.on_gpu.computes && process.details;
    });
    if (user != overview.processes.end())
      text += ": " + user->details.value_or(ProcessDetails()).user;
  }
  const Throttle throttle = device.sensors.throttle.value_or(Throttle::none);
  if (throttle == Throttle::none) return {text, tone};
  return {fmt::format("{}! {}", to_string(throttle), text), Tone::bad};
}

std::string memory_of(const Occupancy& occupancy) {
  const auto gigabytes = [](const std::optional<Bytes>& bytes, int decimals) {
    return bytes ? fmt::format("{:.{}f}", static_cast<double>(*bytes) / gibibyte, decimals) : "-";
  };
  return gigabytes(occupancy.memory_used, 1) + "/" + gigabytes(occupancy.memory_total, 0) +
         (occupancy.memory_total ? "G" : "");
}

Cell health_cell(const ListedJob& job) {
  const std::string health = job.health();
  if (is_one_of(health, "unknown waiting")) return {health, Tone::faint};
  if (health == "healthy") return {health, Tone::good};
  return {health, is_one_of(health, "stalled outside-lease over-share memory-growth")
                      ? Tone::bad
                      : Tone::warning};
}

// What matters more than the command comes before it, since a narrow screen cuts the end.
std::string description(const ListedJob& job) {
  std::vector<std::string> facts;
  if (job.record && !job.record->name.empty()) facts.push_back(cut(job.record->name, 24));
  if (job.is_outside) facts.emplace_back("no lease");
  if (job.share > 0) facts.push_back(format_bytes(job.share) + " share");
  if (job.is_waiting() && !job.ticket) facts.emplace_back("after other jobs");
  if (job.is_waiting() && job.ticket) {
    facts.push_back(fmt::format("#{} in queue, wants {}{}", job.place,
                                wish_text(job.ticket->demand),
                                job.ticket->stopped ? ", stopped" : ""));
  }
  if (job.record && job.record->search) {
    const SearchStanding& search = *job.record->search;
    if (search.best)
      facts.push_back(fmt::format("best {}={}", search.metric, brief_number(*search.best)));
    facts.push_back(search.total ? fmt::format("{}/{} trials", search.finished, *search.total)
                                 : count_of(search.finished, "trial"));
  }
  return facts.empty() ? job.command : fmt::format("[{}] {}", join(facts, ", "), job.command);
}

}  // namespace

Table device_table(const TopState& state, std::size_t width, Style style) {
  if (!state.overview.status) return {};
  const Status& status = *state.overview.status;
  const bool on_gpus = status.kind == DeviceKind::gpu;
  const std::size_t name_width = width >= 100 ? 16 : 9;
  const std::size_t graph_width =
      std::clamp<std::size_t>(width, name_width + 54, name_width + 54 + 80) / 2 -
      ((name_width + 54) / 2);
  Table table{{number("CPU"), {"STATE"}}};
  if (on_gpus)
    table = {{number("GPU"),
              {"NAME"},
              number("UTIL"),
              {},
              number("MEMORY"),
              {},
              number("TEMP"),
              number("POWER"),
              {"HOLDER"}}};
  for (const auto& device : status.devices) {
    const auto& [index, sensors] = std::pair(device.state.device.index, device.sensors);
    auto& row = table.emplace_back(1, number(std::to_string(index)));
    if (on_gpus) {
      const auto known = state.histories.find(index);
      const DeviceHistory none;
      const DeviceHistory& history = known != state.histories.end() ? known->second : none;
      row.insert(row.end(), {{short_name(device.state.device.name, name_width), Tone::faint},
                             number(reading_text(sensors.utilization_percent, "%")),
                             {graph(history.busy, graph_width, style), Tone::busy},
                             number(memory_of(device.state.occupancy)),
                             {graph(history.memory, graph_width, style), Tone::memory},
                             number(reading_text(sensors.celsius, "C"),
                                    sensors.throttle == Throttle::heat ? Tone::bad : Tone::plain),
                             number(reading_text(sensors.power_watts, "") + "/" +
                                    reading_text(sensors.power_limit_watts, "W"))});
    }
    row.push_back(state_cell(device, state.overview));
  }
  return table;
}

Table core_summary(const Status& status) {
  const auto free =
      std::ranges::count(status.devices, Availability::free,
                         [](const DeviceStatus& device) { return device.state.availability; });
  return {
      {{fmt::format("each CPU core is one device: {} of {} free", free, status.devices.size())}}};
}

Table job_table(const Overview& overview) {
  const bool on_cpus = overview.status && overview.status->kind == DeviceKind::cpu;
  Table table{{number("JOB"),
               {"USER"},
               {on_cpus ? "CPUS" : "GPUS"},
               number("TIME"),
               {"HEALTH"},
               {"COMMAND"}}};
  for (const auto& job : overview.jobs) {
    table.push_back({number(job.record ? std::to_string(job.record->id) : "-"),
                     {cut(job.user, 10)},
                     {job.devices.empty() ? "-" : cut(ranges_of(job.devices), 12)},
                     number(format_duration(job.age)),
                     health_cell(job),
                     {description(job)}});
  }
  return table;
}

Table process_table(const Overview& overview) {
  Table table{{number("GPU"),
               number("PID"),
               {"USER"},
               number("GPU MEM"),
               number("CPU"),
               number("HOST MEM"),
               {"COMMAND"}}};
  for (const auto& [gpu, on_gpu, details] : overview.processes) {
    table.push_back(
        {number(std::to_string(gpu)),
         number(std::to_string(on_gpu.pid)),
         {details ? cut(details->user, 10) : "-"},
         number(memory_text(on_gpu.memory)),
         number(details ? fmt::format("{:.0f}%", details->cpu_percent) : "-"),
         number(details ? format_bytes(details->resident) : "-"),
         details ? Cell{brief_command(*details)} : Cell{"(not visible from here)", Tone::faint}});
  }
  return table;
}

std::string label_of(const ListedJob& job) {
  return job.record ? fmt::format("job {}", job.record->id) : fmt::format("process {}", job.pid);
}

}  // namespace inspan
