#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "job/line_merger.h"
#include "job/output_queue.h"
#include "job/protocol.h"

namespace inspan {

// Carries what the ranks print to where it belongs, and remembers how each one's output ends.
class RankOutput {
 public:
  explicit RankOutput(const KeeperSpec& spec);

  // Sets the standard streams of a rank about to start. The caller closes what is returned once it
  // has.
  std::vector<Fd> connect(std::size_t rank, SpawnOptions& options);

  void watch(PollSet& events);
  void forward();

  // Takes in all that the rank has written, room or not, and returns the end of it.
  const std::string& tail(std::size_t rank);
  // Once no process is left.
  void finish();

 private:
  struct Stream {
    std::size_t rank = 0;
    Fd pipe;
    int destination = -1;
    Instant flush_at = never;
  };

  bool read_from(Stream& stream);
  void drain(Stream& stream);
  void flush(Stream& stream);
  LineMerger& merger_for(const Stream& stream);
  int source_of(const Stream& stream) const;

  OutputMode mode_;
  Path log_folder_;
  bool one_destination_;  // standard output and error are the same file or terminal
  bool reading_ = true;
  std::vector<Stream> streams_;
  std::vector<Fd> logs_;
  std::vector<std::string> tails_;
  std::array<LineMerger, 2> mergers_;
  OutputQueue queue_;  // last, so that it finishes before the logs close
};

}  // namespace inspan
