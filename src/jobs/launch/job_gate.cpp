#include "jobs/launch/job_gate.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/text.h"
#include "jobs/job/end_watch.h"

namespace inspan {

std::vector<std::int64_t> Predecessors::all() const {
  std::set<std::int64_t> ids(to_succeed.begin(), to_succeed.end());
  ids.insert(to_end.begin(), to_end.end());
  return {ids.begin(), ids.end()};
}

JobGate::JobGate(Path jobs, Predecessors predecessors, const Path& lease_folder)
    : jobs_(std::move(jobs)), predecessors_(std::move(predecessors)) {
  const std::string wish =
      fmt::format("{} {} {}", jobs_.string(), predecessors_.to_succeed, predecessors_.to_end);
  try {
    line_.emplace(lease_folder, "after-" + stable_hash(wish), rank_now(), "", /*is_patient=*/true);
  } catch (const Error&) {
    return;  // it then watches them by itself
  }
}

std::optional<JobRecord> JobGate::wait(JobControl& control) {
  EndWatch ends(jobs_, predecessors_.all());
  for (;;) {
    control.dispatch([](const Order&) {}, [](const std::string&) {});
    if (control.stop_signal() != 0) return std::nullopt;
    PollSet events;
    control.watch(events);
    if (line_) line_->poll();
    if (line_) line_->watch(events);
    if (!line_ || line_->position() == 0) {
      for (auto& job : ends.poll()) {
        if (!job.has_succeeded() && std::ranges::count(predecessors_.to_succeed, job.id) > 0)
          return job;
      }
      if (ends.is_over()) return std::nullopt;
      ends.watch(events);
    }
    events.wait();
  }
}

}  // namespace inspan
