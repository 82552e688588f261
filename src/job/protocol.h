#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "job/command.h"
#include "job/failure.h"
#include "job/rank_environment.h"

// What a launcher and its keeper say to each other. Both are the same executable, so nothing here
// has to stay compatible. The launcher leaves a KeeperSpec in a memory file, then sends Orders over
// a socket; the keeper sends one JobResult when no process of the job is left.
namespace inspan {

// The keeper's argv[0] and process name. It holds neither "inspan" nor the job's command, so that
// `pkill -9 inspan` or `pkill -9 -f train.py` leaves it to clean up.
inline constexpr std::string_view keeper_name = "job-keeper";

enum class OutputMode : std::uint8_t {
  inherit,  // the only process keeps the launcher's streams and terminal
  relay,    // whole lines go to the launcher's streams
  capture,  // each rank has a log file, and rank 0's output also goes to the launcher
};

struct KeeperSpec {
  Command command;
  Environment environment;
  bool single = false;
  Rendezvous rendezvous;
  OutputMode output = OutputMode::inherit;
  Path log_folder;
  std::vector<int> lease_fds;
  pid_t launcher_group = 0;
};

struct Order {
  enum class Kind : std::uint8_t { stop, kill, pause, resume };
  Kind kind = Kind::stop;
  // For `stop`: what asks the ranks to end, and whether the terminal has sent it already.
  int signal = 0;
  bool from_terminal = false;
};

struct JobResult {
  std::vector<RankFailure> failures;  // in the order of their ends
  std::vector<int> stopped_ranks;     // those that we ended because of a failure
  int stop_signal = 0;                // set if it was told to stop before it ended by itself
  std::string error;                  // set if Inspan itself failed
  int error_status = 0;

  bool succeeded() const { return failures.empty() && stop_signal == 0 && error.empty(); }
};

std::string encode(const KeeperSpec& spec);
std::string encode(const JobResult& result);
KeeperSpec decode_spec(std::string_view bytes);
JobResult decode_result(std::string_view bytes);

Path log_file(const Path& folder, std::size_t rank);

}  // namespace inspan
