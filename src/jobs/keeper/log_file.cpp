#include "jobs/keeper/log_file.h"

#include <fcntl.h>

#include <cstdio>

namespace inspan {

LogFile::LogFile(Path path, bool rotates) : path_(std::move(path)), rotates_(rotates) {
  open();
}

void LogFile::open() {
  const int fd = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  previous_ = std::exchange(file_, Fd(fd));
  size_ = 0;
}

void LogFile::append(OutputQueue& queue, const std::string& bytes) {
  if (rotates_ && size_ > 64 * mebibyte) {
    std::rename(path_.c_str(), older_half(path_).c_str());
    open();
  }
  if (!file_) return;
  size_ += bytes.size();
  queue.push(file_.get(), bytes);
}

}  // namespace inspan
