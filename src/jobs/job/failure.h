#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "machine/os/process.h"

namespace inspan {

struct RankFailure {
  int rank = 0;
  ExitStatus status;
  std::string exception;  // "ValueError: bad shape", if its output ends in one
  std::string location;   // "train.py:88"
  std::string last_line;
  bool lost_peer = false;  // it is only the victim of another rank's failure
  bool oom_killed = false;
};

// Whose output a failed process's is.
enum class Writers : std::uint8_t {
  one_rank,
  maybe_ranks,  // it runs under --single, so it may have started ranks of its own
  launcher,     // such as torchrun or mpirun, whose status need not be that of any rank
};

// Reads the cause from the end of a rank's output. Where that may hold several ranks' errors, it
// passes over those of the victims and of the launcher itself.
RankFailure analyse_failure(int rank, ExitStatus status, std::string_view output_tail,
                            Writers writers = Writers::one_rank);

// The failure to blame among some in the order of their ends: the first that is not a victim's.
const RankFailure& first_cause(std::span<const RankFailure> failures);

// "rank 1 failed: ValueError: bad shape (train.py:88)". A job's only process is "the command".
std::string describe(const RankFailure& failure, bool only_process);

}  // namespace inspan
