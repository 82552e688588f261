#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/device/device.h"
#include "tuning/loop/trial_cache.h"
#include "tuning/search/budget.h"

namespace inspan {

struct LiveTrial {
  std::int64_t number = 0;
  std::vector<Device> devices;
  Seconds elapsed{};
  std::optional<double> value;
  MetricValues metrics;
};

struct SearchProgress {
  const TrialCache& cache;
  std::size_t finished = 0;
  std::size_t total = 0;
  std::vector<LiveTrial> live;       // those that this worker runs
  std::optional<Spending> spending;  // if the search has a budget
};

// How a search shows itself. It calls these from its loop, so none may take long.
class SearchObserver {
 public:
  SearchObserver() = default;
  SearchObserver(const SearchObserver&) = delete;
  SearchObserver& operator=(const SearchObserver&) = delete;
  virtual ~SearchObserver() = default;

  virtual void note(const std::string& text) = 0;
  virtual void warn(const std::string& text) = 0;
  virtual void study_opened(const Study& study) = 0;
  // Only once its result is safely stored.
  virtual void trial_ended(const Trial& trial, const SearchProgress& progress) = 0;
  // On every turn of the loop. Returns when it wants another at the latest.
  virtual Instant show(const SearchProgress& progress) = 0;
  virtual void show_last(const SearchProgress& progress) = 0;
};

}  // namespace inspan
