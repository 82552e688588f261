#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "base/error.h"
#include "jobs/job/command.h"
#include "machine/os/poll_set.h"
#include "machine/os/process.h"
#include "machine/os/reaper.h"

// Our side of python/inspan/_warm. A request is one message. Its text is the number of arguments,
// and the number that each descriptor after the first has to get. The first is a file with the
// program, arguments and variables, each ended by a zero byte.
namespace inspan {

// Where the script or "-m" stands among the arguments. Throws a UsageError unless the command is
// Python with one of them.
std::size_t find_python_entry(const Command& command);

// A child of ours that is a fork of the user's script, and waits to become the server.
struct ForkedScript {
  pid_t pid = 0;
  int socket = -1;
};

// A Python that has imported PyTorch, from which the ranks of one command's jobs are forked. It
// holds no lease, and dies with us.
class WarmStart {
 public:
  // `environment` is as a job's, so that what is read on import is the same.
  WarmStart(const Command& command, const Environment& environment, std::size_t ranks,
            std::span<const std::string> more_modules, Reaper& reaper, Notify warn);
  // Its first request has the count of ranks and the modules to import as its arguments.
  WarmStart(ForkedScript script, const Environment& environment, std::size_t ranks,
            std::span<const std::string> modules, Reaper& reaper, Notify warn);
  WarmStart(const WarmStart&) = delete;
  WarmStart& operator=(const WarmStart&) = delete;
  ~WarmStart() { end(); }

  void watch(PollSet& events) const;
  void poll();
  bool is_starting() const { return server_ != 0 && !ready_; }

  // As `spawn`, but the keeper gets an argument "PID:FD" for each of its children that sleep.
  // Absent, after one warning, if the server has failed.
  std::optional<pid_t> spawn_keeper(SpawnOptions keeper);

 private:
  std::optional<std::string> receive(Instant deadline);
  void give_up();
  void end();

  Reaper& reaper_;
  Notify warn_;
  pid_t server_ = 0;
  Fd socket_;
  Fd output_pipe_;
  std::string output_;
  bool ready_ = false;
};

// A keeper's child that is a warm Python, and waits to be told what to run.
struct WarmRank {
  pid_t pid = 0;
  Fd socket;
};

WarmRank parse_warm_rank(std::string_view argument);

// As `spawn`, for a rank in a group of its own.
pid_t wake(WarmRank warm_rank, const SpawnOptions& options);

}  // namespace inspan
