#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "jobs/diagnose/finding.h"
#include "jobs/diagnose/sample.h"

namespace inspan {

// How well a job used its devices, over its whole life. Times are in seconds.
struct Usage {
  double time = 0;
  double cpu_time = 0;
  double gpu_time = 0;  // summed over its GPUs, while they gave a reading
  double gpu_busy_time = 0;
  Bytes peak_gpu_memory = 0;
  Bytes gpu_memory = 0;  // of the GPU that had the peak
  std::map<std::string, double> first_findings;

  void add(const Sample& sample, const Diagnosis& diagnosis);
  // Of another job, such as the next trial.
  void add(const Usage& other);
  // One line, about `subject`. Absent if it ran too briefly for that to matter.
  std::optional<std::string> describe(std::string_view subject) const;
};

}  // namespace inspan
