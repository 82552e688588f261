#include <array>
#include <map>

#include <fmt/format.h>

#include "diagnose/rules.h"

namespace inspan {
namespace {

constexpr double megabyte = mebibyte;

struct Level {
  Seconds time{};
  double bytes = 0;
};

struct Growth {
  double rate = 0;  // bytes a second
  Seconds span{};
  double now = 0;

  // Allocators and loaders fill their pools for some seconds, so a short rise has to be steep.
  bool is_proven() const {
    const double least = std::max(5.0, 150 / span.count()) * megabyte;
    return span >= 2.5s && rate * span.count() >= least && rate >= megabyte / 20;
  }
};

// Absent unless it rises about evenly in each quarter. Going by the lows ignores what a step frees.
std::optional<Growth> steady_rise(std::span<const Level> levels) {
  constexpr std::size_t parts = 4;
  if (levels.size() < 2 * parts) return std::nullopt;
  const Seconds span = levels.back().time - levels.front().time;
  std::array<const Level*, parts> lows{};
  std::array<double, parts> highs{};
  for (const auto& level : levels) {
    const auto part = std::min(
        static_cast<std::size_t>((level.time - levels.front().time) / span * parts), parts - 1);
    if (lows[part] == nullptr || level.bytes < lows[part]->bytes) lows[part] = &level;
    highs[part] = std::max(highs[part], level.bytes);
  }
  if (std::ranges::count(lows, nullptr) > 0) return std::nullopt;
  std::array<double, parts - 1> steps{};
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = lows[i + 1]->bytes - lows[i]->bytes;
  // The middle one, so that one large allocation neither makes a leak nor hides one.
  std::ranges::sort(steps);
  const double step = steps[1];
  if (step <= 0 || std::min(steps[0], highs[parts - 1] - highs[parts - 2]) < 0.4 * step)
    return std::nullopt;
  return Growth{.rate = step * parts / span.count(), .span = span, .now = levels.back().bytes};
}

// Over all the samples, or else their later half, and so on. `measure` gives a span's levels.
template <typename Measure>
std::optional<Growth> find_growth(std::span<const Sample> samples, Measure measure) {
  const std::vector<Level> all = measure(samples);
  for (auto part = samples; !part.empty();) {
    const auto growth = steady_rise(part.size() == samples.size() ? all : measure(part));
    // Returning to an earlier level, as in each evaluation, is no leak.
    const auto was_there = [&](const Level& level) {
      return level.time < part.front().time && level.bytes >= all.back().bytes;
    };
    if (growth && std::ranges::none_of(all, was_there)) return growth;
    const Seconds half = (part.back().time - part.front().time) / 2;
    if (half < slow_growth_shows_in / 2) break;
    while (part.back().time - part.front().time > half) part = part.subspan(1);
  }
  return std::nullopt;
}

// Of the processes that are there throughout, since loader workers come and go.
std::vector<Level> host_levels(std::span<const Sample> samples) {
  std::map<pid_t, std::size_t> sightings;
  for (const auto& sample : samples) {
    for (const auto& process : sample.processes) ++sightings[process.pid];
  }
  std::vector<Level> levels;
  for (const auto& sample : samples) {
    Level& level = levels.emplace_back(sample.time);
    for (const auto& process : sample.processes) {
      if (sightings[process.pid] == samples.size())
        level.bytes += static_cast<double>(process.memory);
    }
  }
  return levels;
}

std::vector<Level> gpu_levels(std::span<const Sample> samples, int index) {
  std::vector<Level> levels;
  for (const auto& sample : samples) {
    const auto gpu = std::ranges::find(sample.gpus, index, &GpuReading::index);
    const auto held = gpu == sample.gpus.end() ? std::nullopt : memory_held(*gpu);
    if (held) levels.push_back({sample.time, static_cast<double>(*held)});
  }
  return levels;
}

std::string describe(const std::string& what, const Growth& growth) {
  return fmt::format("{} has risen by {:.{}f} MB/s for {}, to {}", what, growth.rate / megabyte,
                     growth.rate < 10 * megabyte ? 2 : 0, format_duration(growth.span),
                     format_bytes(static_cast<Bytes>(growth.now)));
}

// A leak that comes in steps shows only one or two of them in a short watch.
std::string describe_jump(std::span<const Sample> samples) {
  const Seconds span = samples.back().time - samples.front().time;
  if (span >= slow_growth_shows_in || samples.size() < 4) return "";
  const auto levels = host_levels(samples);
  const std::span<const Level> all = levels;
  const double before = std::ranges::max(all.first(all.size() / 4), {}, &Level::bytes).bytes;
  const double after = std::ranges::min(all.last(all.size() / 4), {}, &Level::bytes).bytes;
  if (after - before < 50 * megabyte) return "";
  return fmt::format("host memory has risen by {} in {}",
                     format_bytes(static_cast<Bytes>(after - before)), format_duration(span));
}

}  // namespace

MemoryTrend memory_growth(std::span<const Sample> samples) {
  MemoryTrend trend;
  if (samples.empty()) return trend;
  std::optional<Seconds> soonest;
  const auto consider = [&](const std::string& what, const std::optional<Growth>& growth,
                            std::optional<Bytes> room) {
    if (!growth) return;
    if (!growth->is_proven()) {
      if (growth->span < slow_growth_shows_in && growth->rate >= megabyte / 4)
        trend.suspicion = describe(what, *growth);
      return;
    }
    const Seconds left = room ? Seconds(static_cast<double>(*room) / growth->rate) : Seconds::max();
    if (soonest && *soonest <= left) return;
    soonest = left;
    trend.is_urgent = left < 1h;
    trend.finding =
        Finding{.kind = "memory-growth",
                .evidence = describe(what, *growth) +
                            (room ? fmt::format("; at this rate the {} left run out in {}",
                                                format_bytes(*room), format_duration(left))
                                  : ""),
                .advice =
                    "look for tensors that are kept with their graph, such as total += loss or a "
                    "list of outputs, and use "
                    ".item() or .detach(); if it is filling a cache, check that the cache fits"};
  };
  consider("host memory", find_growth(samples, host_levels), samples.back().memory_left);
  if (trend.suspicion.empty()) trend.suspicion = describe_jump(samples);
  for (const auto& gpu : samples.back().gpus) {
    const auto& [problem, used, total, processes] = gpu.occupancy;
    consider(fmt::format("the memory of GPU {}", gpu.index),
             find_growth(samples, [&](auto part) { return gpu_levels(part, gpu.index); }),
             used && total ? std::optional(*total - std::min(*used, *total)) : std::nullopt);
  }
  return trend;
}

}  // namespace inspan
