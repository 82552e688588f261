#pragma once

#include <cstddef>
#include <vector>

#include "jobs/diagnose/diagnose.h"

namespace inspan {

// A job's samples in bounded memory: all of the recent ones, and ever fewer of those before.
class Timeline {
 public:
  explicit Timeline(Seconds window = 30s) : window_(window) {}

  void add(Sample sample);
  Diagnosis diagnose() const { return inspan::diagnose(samples_, samples_.size() - old_); }
  // The time from the last sample that showed progress to the last of all.
  Seconds time_without_progress() const;

 private:
  void note_progress();

  Seconds window_;
  std::vector<Sample> samples_;
  std::size_t old_ = 0;
  Seconds last_progress_{};
};

// How long to rest after a look that took `cost`, at a job that has been watched for `age`.
Clock::duration pause_after_look(Clock::duration age, Clock::duration cost);

}  // namespace inspan
