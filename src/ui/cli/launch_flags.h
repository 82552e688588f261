#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "jobs/launch/job.h"
#include "jobs/launch/other_launchers/launcher_plan.h"
#include "machine/lease/waiter.h"

// Its header is slow to compile.
namespace CLI {
class App;
class Option;
class Validator;
}  // namespace CLI

namespace inspan {

// The options that `run` and `tune` share.
struct LaunchFlags {
  std::optional<std::size_t> gpus;
  std::optional<std::string> devices;
  bool single = false;
  bool cpu = false;
  bool detach = false;
  bool allow_busy = false;
  bool snapshot = false;
  Bytes min_memory = 0;
  Bytes share = 0;
  std::optional<Clock::duration> max_wait;
  Limits limits;
  int caller = 0;  // as in PoolOptions

  void add_to(CLI::App& parser);
  // For the commands that run the user's own code.
  void add_snapshot_to(CLI::App& parser);
  // `launcher` is the command's own, if it has one.
  PoolOptions pool_options(const std::optional<LauncherPlan>& launcher) const;
  Pool pool(const std::optional<LauncherPlan>& launcher) const;
  // From -g and the launcher, and absent if neither says. It narrows the pool if ranks share GPUs.
  std::optional<std::size_t> device_count(const std::optional<LauncherPlan>& launcher,
                                          Pool& pool) const;
  LeaseRequest request(std::size_t count, std::span<const std::string> command) const;
  // A trial runs beside others of the same command, so it never keeps a launcher's fixed port.
  JobOptions job_options(std::span<const std::string> command, const Pool& pool,
                         Interpreter interpreter, bool is_trial) const;
  // The start of an `inspan run` line that gets the same kind of devices.
  std::vector<std::string> run_words(std::size_t count) const;
};

// Each option that was given, by its long name: true for a flag, and else the list of its values.
Json given_options(const CLI::App& parser);
// As words for a command line.
std::vector<std::string> option_words(const Json& given);

// Accepts a whole number from `least`.
CLI::Validator is_count(int least = 1);

CLI::Option* add_duration(CLI::App& parser, const std::string& name,
                          const std::function<void(Clock::duration)>& store,
                          const std::string& help);

// Reads "2", "0.5" or a duration such as "90s", from a tenth of a second to an hour.
Clock::duration parse_seconds(std::string_view option, const std::string& text);

// The one line that says when cores stand in for GPUs.
std::optional<std::string> cpu_notice(const Pool& pool, const LaunchFlags& flags);

}  // namespace inspan
