#include "job/rank_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace inspan {
namespace {

constexpr std::size_t tail_size = 32 * kibibyte;

bool is_same_file(int a, int b) {
  struct stat first{};
  struct stat second{};
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace

RankOutput::RankOutput(const KeeperSpec& spec)
    : mode_(spec.output),
      log_folder_(spec.log_folder),
      one_destination_(is_same_file(STDOUT_FILENO, STDERR_FILENO)),
      logs_(spec.rendezvous.ranks),
      tails_(spec.rendezvous.ranks) {}

std::vector<Fd> RankOutput::connect(std::size_t rank, SpawnOptions& options) {
  std::vector<Fd> ends;
  if (mode_ == OutputMode::inherit) return ends;
  const auto add_stream = [&](int destination) {
    Pipe pipe = make_pipe();
    streams_.push_back({.rank = rank, .pipe = std::move(pipe.read), .destination = destination});
    return ends.emplace_back(std::move(pipe.write)).get();
  };
  const bool captured = mode_ == OutputMode::capture;
  if (captured) {
    logs_[rank] = open_file(log_file(log_folder_, rank), O_WRONLY | O_CREAT | O_APPEND);
  }
  if (captured || rank > 0) {
    options.streams[0] = ends.emplace_back(open_file("/dev/null", O_RDONLY)).get();
  }
  options.streams[1] = add_stream(STDOUT_FILENO);
  // One pipe keeps the order between the two streams, so it is used wherever they meet anyway.
  options.streams[2] =
      captured || one_destination_ ? options.streams[1] : add_stream(STDERR_FILENO);
  return ends;
}

void RankOutput::watch(PollSet& events) {
  reading_ = queue_.has_room(events);
  if (!reading_) return;
  for (const auto& stream : streams_) {
    events.wake_on(stream.pipe.get());
    events.wake_at(stream.flush_at);
  }
}

void RankOutput::forward() {
  if (!reading_) return;
  for (auto& stream : streams_) {
    read_from(stream);
    if (Clock::now() >= stream.flush_at) flush(stream);
  }
}

bool RankOutput::read_from(Stream& stream) {
  if (!stream.pipe) return false;
  const auto bytes = read_some(stream.pipe.get());
  if (!bytes) {
    stream.pipe.close();
    flush(stream);
  }
  if (!bytes || bytes->empty()) return false;

  auto& tail = tails_[stream.rank];
  tail += *bytes;
  if (tail.size() > 2 * tail_size) tail.erase(0, tail.size() - tail_size);

  if (mode_ == OutputMode::capture) {
    queue_.push(logs_[stream.rank].get(), *bytes);
    if (stream.rank == 0) queue_.push(stream.destination, *bytes);
    return true;
  }
  auto& merger = merger_for(stream);
  queue_.push(stream.destination, merger.feed(source_of(stream), *bytes));
  // Someone at a terminal has to see prompts and progress bars. A file can wait for the line's end.
  if (!merger.holds_text(source_of(stream))) {
    stream.flush_at = never;
  } else if (stream.flush_at == never && isatty(stream.destination) != 0) {
    stream.flush_at = Clock::now() + 50ms;
  }
  return true;
}

void RankOutput::flush(Stream& stream) {
  queue_.push(stream.destination, merger_for(stream).flush(source_of(stream)));
  stream.flush_at = never;
}

void RankOutput::drain(Stream& stream) {
  // No more than the largest pipe holds: a child that the rank left behind may write without end.
  for (int reads = 0; reads <= 16 && read_from(stream); ++reads) {
  }
}

const std::string& RankOutput::tail(std::size_t rank) {
  for (auto& stream : streams_) {
    if (stream.rank == rank) drain(stream);
  }
  return tails_[rank];
}

void RankOutput::finish() {
  for (auto& stream : streams_) {
    drain(stream);
    flush(stream);
  }
}

LineMerger& RankOutput::merger_for(const Stream& stream) {
  return mergers_[stream.destination == STDOUT_FILENO ? 0 : 1];
}

int RankOutput::source_of(const Stream& stream) const {
  return static_cast<int>(&stream - streams_.data());
}

}  // namespace inspan
