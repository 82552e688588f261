#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/format.h>

#include "jobs/diagnose/rules.h"

namespace inspan {
namespace {

constexpr double megabyte = mebibyte;

struct Level {
  Seconds time{};
  double bytes = 0;
  int heaps = 0;  // how many large processes it is the sum of
};

struct Growth {
  double rate = 0;  // bytes a second
  Seconds span{};
  double now = 0;
  int heaps = 0;

  double rise() const { return rate * span.count(); }

  // Each process fills its pools for some seconds, by up to a few hundred megabytes.
  bool fits_warm_up() const {
    return span < slow_growth_shows_in && rise() < 400 * megabyte * std::max(heaps, 1);
  }

  bool is_proven() const {
    if (span < 2.5s) return false;
    if (fits_warm_up()) return rise() >= 100 * megabyte && rate >= 24 * megabyte;
    const double least = std::max(5.0, 150 * std::max(heaps, 1) / span.count()) * megabyte;
    return rise() >= least && rate >= megabyte / 20;
  }
};

// The range of the levels in equal parts of their time. Going by the lows ignores what a step
// frees.
template <std::size_t Parts>
struct Profile {
  std::array<double, Parts> lows{};
  std::array<double, Parts> highs{};

  // Absent if a part has too few levels.
  static std::optional<Profile> of(std::span<const Level> levels) {
    if (levels.size() < 2 * Parts) return std::nullopt;
    const Seconds span = levels.back().time - levels.front().time;
    Profile profile;
    profile.lows.fill(HUGE_VAL);
    for (const auto& [time, bytes, heaps] : levels) {
      const auto part = std::min(
          static_cast<std::size_t>((time - levels.front().time) / span * Parts), Parts - 1);
      profile.lows[part] = std::min(profile.lows[part], bytes);
      profile.highs[part] = std::max(profile.highs[part], bytes);
    }
    if (std::ranges::count(profile.lows, HUGE_VAL) > 0) return std::nullopt;
    return profile;
  }

  std::array<double, Parts - 1> sorted_steps() const {
    std::array<double, Parts - 1> steps{};
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = lows[i + 1] - lows[i];
    std::ranges::sort(steps);
    return steps;
  }
};

Growth growth_of(std::span<const Level> levels, double rise) {
  const Seconds span = levels.back().time - levels.front().time;
  return {.rate = rise / span.count(),
          .span = span,
          .now = levels.back().bytes,
          .heaps = levels.back().heaps};
}

// About the same in each quarter.
std::optional<Growth> even_rise(std::span<const Level> levels) {
  const auto profile = Profile<4>::of(levels);
  if (!profile) return std::nullopt;
  // The middle one, so that one large allocation neither makes a leak nor hides one.
  const auto [least, step, most] = profile->sorted_steps();
  if (step <= 0 || std::min(least, profile->highs[3] - profile->highs[2]) < 0.4 * step)
    return std::nullopt;
  return growth_of(levels, 4 * step);
}

// A leak of small blocks grows in bursts, because it first fills the holes in the heap. So we cut a
// long watch into 8 parts, and ask that memory rises in most of them and has not stopped rising.
std::optional<Growth> fitful_rise(std::span<const Level> levels) {
  const auto profile = Profile<8>::of(levels);
  if (!profile || levels.back().time - levels.front().time < 14s) return std::nullopt;
  const auto steps = profile->sorted_steps();
  const double step = std::accumulate(steps.begin(), steps.end() - 1, 0.0) / 6;
  const bool is_broad = steps[0] > -0.25 * step && steps[3] > 0.25 * step;
  if (step <= 0 || !is_broad || profile->highs[7] - profile->highs[4] < 0.5 * step)
    return std::nullopt;
  return growth_of(levels, 8 * step);
}

std::optional<Growth> steady_rise(std::span<const Level> levels) {
  const auto even = even_rise(levels);
  if (even && even->is_proven()) return even;
  const auto fitful = fitful_rise(levels);
  return fitful && (fitful->is_proven() || !even) ? fitful : even;
}

// A heap that has settled, but for a step now and then, still looks steep over its whole life.
bool has_died_down(std::span<const Level> levels, const Growth& growth) {
  if (growth.span < 40s) return false;
  const auto middle =
      std::ranges::lower_bound(levels, levels.back().time - (growth.span / 2), {}, &Level::time);
  const auto later = Profile<4>::of({middle, levels.end()});
  return later && later->sorted_steps()[1] < 0.25 * growth.rate * growth.span.count() / 8;
}

// A warm-up ends at once. A leak may rest too, but hardly for twice as long as it has before.
bool has_stopped(std::span<const Level> levels, const Growth& growth) {
  const Level* highest = &levels.front();
  Seconds longest_rest = 1s;
  for (const Level& level : levels) {
    if (level.bytes < highest->bytes + (growth.rise() / 200)) continue;
    longest_rest = std::max(longest_rest, level.time - highest->time);
    highest = &level;
  }
  return levels.back().time - highest->time > 2 * longest_rest;
}

// Over all the samples, or else their later half, and so on. `measure` gives a span's levels.
template <typename Measure>
std::optional<Growth> find_growth(std::span<const Sample> samples, Measure measure) {
  const std::vector<Level> all = measure(samples);
  for (auto part = samples; !part.empty();) {
    const auto levels = part.size() == samples.size() ? all : measure(part);
    const auto growth = steady_rise(levels);
    // Returning to an earlier level, as in each evaluation, is no leak.
    const auto was_there = [&](const Level& level) {
      return level.time < part.front().time && level.bytes >= all.back().bytes;
    };
    if (growth && std::ranges::none_of(all, was_there) && !has_died_down(levels, *growth) &&
        !has_stopped(levels, *growth))
      return growth;
    const Seconds half = (part.back().time - part.front().time) / 2;
    if (half < 10s) break;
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
      if (sightings[process.pid] < samples.size()) continue;
      level.bytes += static_cast<double>(process.memory);
      if (process.memory >= 50 * mebibyte) ++level.heaps;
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
std::string describe_jump(std::span<const Sample> samples, double least) {
  const Seconds span = samples.back().time - samples.front().time;
  if (span >= slow_growth_shows_in || samples.size() < 4) return "";
  const auto levels = host_levels(samples);
  const std::span<const Level> all = levels;
  const double before = std::ranges::max(all.first(all.size() / 4), {}, &Level::bytes).bytes;
  const double after = std::ranges::min(all.last(all.size() / 4), {}, &Level::bytes).bytes;
  if (after - before < least) return "";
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
    trend.may_be_warm_up = growth->fits_warm_up();
    trend.is_urgent = left < (growth->span < 1min ? 10min : 1h);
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
  if (trend.suspicion.empty()) trend.suspicion = describe_jump(samples, 50 * megabyte);
  trend.hint = describe_jump(samples, 1.5 * megabyte);
  for (const auto& gpu : samples.back().gpus) {
    const auto& used = gpu.occupancy.memory_used;
    const auto& total = gpu.occupancy.memory_total;
    consider(fmt::format("the memory of GPU {}", gpu.index),
             find_growth(samples, [&](auto part) { return gpu_levels(part, gpu.index); }),
             used && total ? std::optional(*total - std::min(*used, *total)) : std::nullopt);
  }
  return trend;
}

}  // namespace inspan
