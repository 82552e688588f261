#include "jobs/diagnose/usage.h"

#include <fmt/format.h>

#include "jobs/diagnose/activity.h"

namespace inspan {

void Usage::add(const Sample& sample, const Diagnosis& diagnosis) {
  const double elapsed = sample.elapsed.count();
  for (const auto& gpu : sample.gpus) {
    if (const auto busy = gpu.sensors.utilization_percent) {
      gpu_time += elapsed;
      gpu_busy_time += elapsed * *busy / 100;
    }
    add({.peak_gpu_memory = memory_held(gpu).value_or(0),
         .gpu_memory = gpu.occupancy.memory_total.value_or(0)});
  }
  if (!diagnosis.findings.empty()) first_findings[diagnosis.health()] += elapsed;
}

void Usage::add(const Usage& other) {
  time += other.time;
  cpu_time += other.cpu_time;
  gpu_time += other.gpu_time;
  gpu_busy_time += other.gpu_busy_time;
  if (other.peak_gpu_memory > peak_gpu_memory) {
    peak_gpu_memory = other.peak_gpu_memory;
    gpu_memory = other.gpu_memory;
  }
  for (const auto& [kind, seconds] : other.first_findings) first_findings[kind] += seconds;
}

std::optional<std::string> Usage::describe(std::string_view subject) const {
  if (time < 30) return std::nullopt;
  std::string text =
      fmt::format("over {} of running, {} ", format_duration(Seconds(time)), subject);
  if (gpu_time > 0) {
    text += fmt::format("kept the GPUs {} busy", percent(gpu_busy_time / gpu_time));
    if (gpu_memory > 0)
      text += fmt::format(", held up to {} of {},", format_bytes(peak_gpu_memory),
                          format_bytes(gpu_memory));
    text += " and ";
  }
  text += fmt::format("used {:.1f} cores", cpu_time / time);
  const auto chief =
      std::ranges::max_element(first_findings, {}, &std::pair<const std::string, double>::second);
  if (chief != first_findings.end() && chief->second >= time / 4) {
    text += fmt::format("; inspan why found {} in {} of that time", chief->first,
                        percent(chief->second / time));
  }
  return text;
}

}  // namespace inspan
