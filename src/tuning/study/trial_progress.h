#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/units.h"
#include "tuning/search/outcome.h"

namespace inspan {

// What a line says about how far training has come.
struct Position {
  std::optional<double> step;
  std::optional<double> epoch;

  bool operator==(const Position&) const = default;
};

// One run of a trial's command. A trial has several if it was paused or interrupted.
struct Stint {
  WallTime started;
  Seconds duration{};
  Seconds start_up{};       // the part before training began, or 0 if that is not known
  double device_count = 1;  // a part of one where trials share it
  std::string host;
  std::string devices;
  std::size_t reports = 0;    // with those of steps that an earlier stint had done
  bool started_over = false;  // though it was meant to go on from a checkpoint
};

// In reports. More than this cannot have been lost between two stints.
inline constexpr std::size_t longest_gap = 100'000;

// What pausing and budgets need to know of a trial. It is empty in searches that have neither.
struct TrialProgress {
  std::vector<Stint> stints;
  bool is_resumable = false;
  std::string source;  // the id of the one that its curve is from
  // Of its first and last report.
  Position first;
  Position last;
  // Reports that were lost between two stints: how many, by the step of the one after them.
  std::map<std::int64_t, std::size_t> gaps;
  std::vector<std::vector<float>> sides;  // as in Outcome

  Cost cost() const;
  bool has_started_over() const;

  Json to_json() const;
  // Empty for anything that `to_json` cannot have written.
  static TrialProgress from_json(const Json& json);
};

}  // namespace inspan
