#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "jobs/job/protocol.h"
#include "jobs/keeper/line_merger.h"
#include "jobs/keeper/log_file.h"

namespace inspan {

// Carries what the ranks print to where it belongs, and remembers how each one's output ends.
// Ranks are counted from 0 on this node.
class RankOutput {
 public:
  explicit RankOutput(const KeeperSpec& spec);

  // Sets the standard streams of a rank about to start. The caller closes what is returned once it
  // has.
  std::vector<Fd> connect(std::size_t rank, SpawnOptions& options);
  // After the user's window has changed.
  void resize() const;

  void watch(PollSet& events);
  // Whether there was output, or its reader is holding it up.
  bool forward();
  OutputQueue& queue() { return queue_; }
  // Whether a debugger or an interpreter is waiting for the user.
  bool is_at_prompt() const;

  // Takes in all that the rank has written, room or not, and returns the end of it.
  const std::string& tail(std::size_t rank);
  // Once no process is left. Ranks can then be connected again.
  void finish();

 private:
  struct Stream {
    std::size_t rank = 0;
    Fd source;
    int destination = -1;
    Instant flush_at = never;
  };

  std::size_t read_from(Stream& stream);
  void drain(Stream& stream);
  void flush(Stream& stream);
  void pass_on(const Stream& stream, const std::string& bytes);
  LineMerger& merger_for(const Stream& stream);
  int id_of(const Stream& stream) const;

  OutputMode mode_;
  bool one_destination_;  // standard output and error are the same file or terminal
  bool in_dialogue_;      // someone may wait for each line before they give more input
  std::size_t tail_size_;
  bool reading_ = true;
  Clock::duration rest_ = 100ms;
  Instant rest_until_;
  std::vector<Stream> streams_;
  std::vector<LogFile> rank_logs_;
  LogFile merged_log_;
  std::vector<std::string> tails_;
  std::array<LineMerger, 2> mergers_;
  LineMerger log_merger_;
  OutputQueue queue_;  // last, so that it finishes before the logs close
};

}  // namespace inspan
