#include "ui/report/timeline_chart.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "ui/report/plotting.h"
#include "ui/text/trial_format.h"

namespace inspan {
namespace {

struct TrialSpan {
  const Trial* trial = nullptr;
  double from = 0;  // in Unix seconds
  double to = 0;
  Stint stint;
  bool is_last = true;  // of its trial
};

// Trials that overlap on a device get lanes of their own.
using Lanes = std::vector<std::vector<TrialSpan>>;
// The host, and the device or -1 where Optuna ran the trial.
using Place = std::pair<std::string, std::int64_t>;

void add_to_lanes(Lanes& lanes, const TrialSpan& stay) {
  // Two workers never share a device. So a trial that seems to run on has died with its worker, and
  // an end that is a moment late is that of the commit, as release 0.1.0 stored it.
  for (auto& lane : lanes) {
    TrialSpan& last = lane.back();
    const bool is_other_worker =
        !last.trial->worker.empty() && last.trial->worker != stay.trial->worker;
    if (is_other_worker && (last.trial->state == TrialState::running || last.to < stay.from + 1))
      last.to = std::min(last.to, stay.from);
  }
  const auto free = std::ranges::find_if(
      lanes, [&](const auto& lane) { return lane.back().to <= stay.from + 0.001; });
  (free != lanes.end() ? *free : lanes.emplace_back()).push_back(stay);
}

}  // namespace

std::string timeline_chart(const StudyResults& results) {
  std::vector<TrialSpan> stays;
  double end = 0;
  for (const auto& trial : results.trials) {
    for (const auto stints = trial.stints(); const Stint& stint : stints) {
      const double from = to_unix_seconds(stint.started);
      stays.push_back(
          {&trial, from, from + stint.duration.count(), stint, &stint == &stints.back()});
      end = std::max(end, stays.back().to);
    }
  }
  if (stays.empty()) return "";
  std::ranges::sort(stays, {}, &TrialSpan::from);
  std::map<Place, Lanes> places;
  for (TrialSpan& stay : stays) {
    if (stay.trial->state == TrialState::running && stay.is_last) stay.to = end;
    auto devices = device_indices_in(stay.stint.devices);
    if (devices.empty()) devices.push_back(-1);
    for (const std::int64_t device : devices) add_to_lanes(places[{stay.stint.host, device}], stay);
  }

  const bool has_hosts = places.begin()->first.first != places.rbegin()->first.first;
  std::vector<std::string> labels;
  for (const auto& [place, lanes] : places) {
    const auto& [host, device] = place;
    const std::string prefix = has_hosts ? std::string(split(host, '.').front()) + " " : "";
    labels.insert(labels.begin(),
                  device < 0 ? "not recorded" : fmt::format("{}device {}", prefix, device));
  }
  const double start = stays.front().from;
  const auto [unit, seconds] = time_unit_for(end - start);
  const std::string title =
      fmt::format("{} since {} UTC", unit, format_utc(from_unix_seconds(start)).substr(0, 19));
  Chart chart("Timeline", numeric_axis(title, std::array{0.0, (end - start) / seconds}, false),
              labelled_axis("", labels), 960, 66 + (32 * static_cast<double>(labels.size())), 170);
  const TrialStyles styles(results);
  for (auto row = static_cast<double>(labels.size()); const auto& [place, lanes] : places) {
    const double height = 0.84 / static_cast<double>(lanes.size());
    for (double top = --row + 0.42; const auto& lane : lanes) {
      for (std::size_t next = 1; const auto& [trial, from, to, stint, is_last] : lane) {
        // Wide enough to be seen, where that covers no other.
        const double limit = next < lane.size() ? lane[next++].from : INFINITY;
        const double drawn_to = std::min(std::max(to, from + ((end - start) / 700)), limit);
        chart.bar({(from - start) / seconds, top - (0.9 * height)},
                  {(drawn_to - start) / seconds, top}, styles.of(*trial),
                  fmt::format("trial {}: {}", trial->number, format_duration(Seconds(to - from))));
      }
      top -= height;
    }
  }
  return chart.svg();
}

}  // namespace inspan
