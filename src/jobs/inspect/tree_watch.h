#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jobs/diagnose/probe/probe.h"
#include "jobs/diagnose/timeline.h"
#include "machine/device/machine.h"
#include "machine/lease/lease_record.h"

namespace inspan {

// What is known of the machine's GPUs at one moment.
struct GpuScene {
  std::optional<Readings> readings;
  std::string problem;  // why they are missing or old
  std::vector<LeaseRecord> leases;
};

// Diagnoses any process tree from outside.
class TreeWatch {
 public:
  explicit TreeWatch(pid_t root, Seconds window = 30s)
      : root_(root), probe_(root), timeline_(window) {}

  // False once the root has ended.
  bool look(const GpuScene& scene);
  Diagnosis diagnose() const { return timeline_.diagnose(); }

 private:
  pid_t root_;
  Probe probe_;
  Timeline timeline_;
  std::vector<std::string> known_leases_;
  std::optional<std::map<std::string, Bytes>> lease_;
};

// The diagnoses of a search's trials, each with its number, as one.
Diagnosis combine(std::span<const std::pair<std::string, Diagnosis>> trials);

}  // namespace inspan
