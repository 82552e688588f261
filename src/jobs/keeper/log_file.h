#pragma once

#include <string>

#include "jobs/keeper/output_queue.h"

namespace inspan {

// A log that is appended to through the queue. One that cannot be opened drops what it is given.
class LogFile {
 public:
  LogFile() = default;
  // A rotating log keeps its last 64 to 128 MiB, the older half in `older_half(path)`.
  LogFile(Path path, bool rotates);

  static Path older_half(const Path& path) { return path.string() + ".1"; }

  void append(OutputQueue& queue, const std::string& bytes);

 private:
  void open();

  Path path_;
  bool rotates_ = false;
  Bytes size_ = 0;
  Fd file_;
  Fd previous_;  // the queue may still be writing to it
};

}  // namespace inspan
