#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "jobs/launch/job_watch.h"

namespace inspan {

// For --per-gpu auto: how many trials to run on each GPU, from what trials have asked of them.
class TrialPacking {
 public:
  static constexpr std::size_t most = 8;

  // `cores` are those of one lease.
  explicit TrialPacking(double cores) : cores_(cores) {}

  // Of a trial that has ended, or that is still running after a minute on its GPUs.
  void observe(const JobLoad& load);
  void note_out_of_memory(const JobLoad& load);
  bool has_measured() const { return trials_alone_ > 0; }

  // 1 until it has measured.
  std::size_t per_device() const;
  // What that number follows from.
  std::string describe() const;

 private:
  void note_peak(Bytes peak);

  double cores_;
  Bytes capacity_ = 0;
  std::deque<Bytes> peaks_;  // of the latest trials, so that one large configuration is forgotten
  // Summed over the trials that ran alone.
  std::size_t trials_alone_ = 0;
  Seconds watched_{};
  Seconds busy_{};
  Seconds core_time_{};
};

}  // namespace inspan
