#include "jobs/job/job_tally.h"

#include <array>

#include <fmt/format.h>

#include "base/text.h"

namespace inspan {
namespace {

constexpr std::array states_by_weight{"running", "waiting", "remote",  "failed",
                                      "killed",  "stopped", "skipped", "done"};

}  // namespace

JobTally::JobTally(std::span<const JobRecord> jobs) {
  for (const auto& job : jobs) ++counts_[job.state];
}

std::string JobTally::state() const {
  for (const std::string state : states_by_weight) {
    if (counts_.contains(state)) return state == "killed" ? "failed" : state;
  }
  return "done";
}

std::string JobTally::describe() const {
  std::vector<std::string> parts;
  for (const char* state : states_by_weight) {
    if (counts_.contains(state)) parts.push_back(fmt::format("{} {}", counts_.at(state), state));
  }
  return join(parts, ", ");
}

}  // namespace inspan
