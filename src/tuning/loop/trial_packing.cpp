#include "tuning/loop/trial_packing.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "jobs/diagnose/finding.h"

namespace inspan {

void TrialPacking::note_peak(Bytes peak) {
  peaks_.push_back(peak);
  if (peaks_.size() > 30) peaks_.pop_front();
}

void TrialPacking::observe(const JobLoad& load) {
  if (load.watched <= 0s || load.capacity == 0) return;
  capacity_ = capacity_ == 0 ? load.capacity : std::min(capacity_, load.capacity);
  if (load.peak_memory > 0 || peaks_.empty()) note_peak(load.peak_memory);
  if (load.had_company) return;
  ++trials_alone_;
  watched_ += load.watched;
  busy_ += load.busy;
  core_time_ += load.cores * load.watched;
}

// Its true peak came between two readings, but so many such trials do not fit.
void TrialPacking::note_out_of_memory(const JobLoad& load) {
  note_peak(std::max(load.peak_memory, load.capacity / load.most_jobs));
}

std::size_t TrialPacking::per_device() const {
  if (!has_measured()) return 1;
  const auto peak = static_cast<double>(std::ranges::max(peaks_));
  const double fitting = std::floor(static_cast<double>(capacity_) / std::max(1.1 * peak, 1.0));
  // Beyond a load of 80%, one more trial mostly slows the others.
  const double helping = std::ceil(0.8 / std::max(busy_ / watched_, 0.01) - 1e-6);
  const double fed = std::floor(cores_ / std::max(core_time_ / watched_, 0.01) + 0.25);
  return static_cast<std::size_t>(std::clamp<double>(std::min({fitting, helping, fed}), 1, most));
}

std::string TrialPacking::describe() const {
  return fmt::format(
      "{} on each GPU, since one holds up to {} of {}, keeps it {} busy, and uses {:.1f} of {}",
      count_of(per_device(), "trial"), format_bytes(std::ranges::max(peaks_)),
      format_bytes(capacity_), percent(busy_ / watched_), core_time_ / watched_,
      count_of(static_cast<std::size_t>(cores_), "core"));
}

}  // namespace inspan
