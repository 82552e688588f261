#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "jobs/job/job_record.h"

namespace inspan {

// What --notify is told of a job. `event` is its state at the end, or what is wrong with it.
Json job_facts(const JobRecord& job, const std::string& event, const std::string& detail);
// The same for all the jobs of a batch, once they have ended.
Json batch_facts(const std::string& name, std::span<const JobRecord> jobs);

// Runs the user's --notify command in a shell. The facts are in its variables and on its input, and
// never in its text. It is ended after a minute.
class Notifier {
 public:
  explicit Notifier(std::string command) : command_(std::move(command)) {}

  // What it prints goes to `log`, or to standard error if that is empty. Returns what went wrong,
  // if that shows within `patience`. After that, it goes on by itself.
  std::optional<std::string> send(const Json& facts, const Path& log, Clock::duration patience);

 private:
  std::string command_;
  std::vector<pid_t> running_;
};

}  // namespace inspan
