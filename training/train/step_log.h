#pragma once

#include <optional>
#include <vector>

#include "inspan/event_writer.h"
#include "inspan/trainer.h"

namespace inspan {

// The Trainer's curves for TensorBoard. Values stay on the device for many steps, so that logging
// seldom waits for it. Every rank makes the same calls, and rank 0 writes.
class StepLog {
 public:
  StepLog(const std::filesystem::path& folder, std::int64_t first_step, World world,
          World replicas);

  // `terms` is what this rank's loss is the mean of.
  void add(const StepReport& report, double terms);
  void add(const EpochReport& report, std::int64_t step);
  void flush();

 private:
  struct Entry {
    StepReport report;
    double terms = 0;
    EventWriter::Time time;
  };

  World world_;
  World replicas_;
  std::optional<EventWriter> writer_;
  std::vector<Entry> entries_;
};

}  // namespace inspan
