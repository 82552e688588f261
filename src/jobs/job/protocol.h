#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/units.h"
#include "jobs/diagnose/usage.h"
#include "jobs/job/command.h"
#include "jobs/job/failure.h"
#include "jobs/job/rank_environment.h"

// What a launcher and its keeper say to each other. Both are the same executable, so nothing here
// has to stay compatible. The launcher leaves a KeeperSpec in a memory file, then sends Orders and
// GpuUpdate over a socket; the keeper sends warnings, and one JobResult when no process is left.
namespace inspan {

// The keeper's argv[0] and process name. It holds neither "inspan" nor the job's command, so that
// `pkill -9 inspan` or `pkill -9 -f train.py` leaves it to clean up.
inline constexpr std::string_view keeper_name = "job-keeper";

enum class OutputMode : std::uint8_t {
  inherit,  // a shell keeps the launcher's streams, and has no log
  attach,   // the only process keeps the launcher's terminal, and its output passes through us
  relay,    // whole lines go to the launcher's streams
  capture,  // rank 0's output goes to the launcher itself
};

constexpr bool shares_terminal(OutputMode mode) {
  return mode == OutputMode::inherit || mode == OutputMode::attach;
}

// A zero limit is none.
struct Limits {
  Clock::duration time{};
  Clock::duration stall{};
  Clock::duration idle{};  // in which its devices run nothing
  Clock::duration stall_warning = 2min;
  Clock::duration join = 10min;
  Clock::duration node = 2min;  // without an answer from another
  Clock::duration grace = 10s;  // between asking the ranks to end and killing them
  int restarts = 0;
};

struct KeeperSpec {
  Command command;
  Environment environment;
  bool single = false;
  Rendezvous rendezvous;
  Limits limits;
  OutputMode output = OutputMode::inherit;
  Path log_folder;  // empty for no logs
  bool rotate_logs = false;
  std::vector<int> lease_fds;
  bool shares_lease = false;
  bool on_gpus = false;
  std::vector<int> held_fds;  // until the output has been written too
  pid_t launcher_group = 0;
};

struct Order {
  enum class Kind : std::uint8_t { stop, kill, pause, resume, resize, forward, end_as_idle };
  Kind kind = Kind::stop;
  // For `stop` and `forward`: what the ranks get, and whether the terminal has sent it already.
  int signal = 0;
  bool from_terminal = false;
};

// The keeper stays small by never loading the driver, so its launcher reads the GPUs for it.
struct GpuUpdate {
  std::vector<GpuReading> gpus;
  Clock::duration lasts{};
};

// The status of a job that one of its limits has ended, as `timeout` exits.
inline constexpr int limit_status = 124;
// That of one which Inspan itself could not run, as `env` exits.
inline constexpr int own_failure = 125;

struct JobResult {
  std::vector<RankFailure> failures;  // in the order of their ends
  std::vector<int> stopped_ranks;     // those that we ended because of a failure
  int stop_signal = 0;                // set if it was told to stop before it ended by itself
  std::string error;                  // set if a limit ended it, or Inspan itself failed
  int error_status = 0;
  bool keeper_died = false;  // which is then the error
  Usage usage;
  std::string
      about_shares;  // for a job that has run out of memory on a share; the launcher adds it

  bool succeeded() const { return failures.empty() && stop_signal == 0 && error.empty(); }
};

struct KeeperWarning {
  std::string text;
  int new_port = 0;  // after a restart
  bool is_stall = false;
};

// The Ctrl-C was meant for a debugger, and the job goes on.
struct DebuggerInterrupt {
  bool forgiven = true;
};

using KeeperMessage = std::variant<KeeperWarning, DebuggerInterrupt, JobResult>;

std::string encode(const KeeperSpec& spec);
std::string encode(const KeeperMessage& message);
// Always longer than an Order.
std::string encode(const GpuUpdate& news);
GpuUpdate decode_gpu_update(std::string_view bytes);
KeeperSpec decode_spec(std::string_view bytes);
KeeperMessage decode_message(std::string_view bytes);

Path log_file(const Path& folder, std::size_t rank);

}  // namespace inspan
