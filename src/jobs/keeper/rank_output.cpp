#include "jobs/keeper/rank_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/job/job_record.h"
#include "machine/os/terminal.h"

namespace inspan {
namespace {

bool is_same_file(int a, int b) {
  struct stat first{};
  struct stat second{};
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool can_reply(int fd) {
  struct stat status{};
  return isatty(fd) != 0 ||
         (fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)));
}

}  // namespace

RankOutput::RankOutput(const KeeperSpec& spec)
    : mode_(spec.output),
      one_destination_(is_same_file(STDOUT_FILENO, STDERR_FILENO)),
      in_dialogue_(mode_ == OutputMode::attach && can_reply(STDIN_FILENO)),
      // Under another launcher, the cause comes before the tracebacks of all its victims.
      tail_size_((spec.single ? 256 : 32) * kibibyte),
      rank_logs_(spec.rendezvous.ranks),
      tails_(spec.rendezvous.ranks) {
  // Each step that passes before a search hears of it comes out of its budget.
  if (mode_ == OutputMode::capture && lookup(spec.environment, "INSPAN_TRIAL_RESUMABLE") == "1")
    rest_ = 2ms;
  if (spec.log_folder.empty() || mode_ == OutputMode::inherit) return;
  if (mode_ != OutputMode::capture)
    merged_log_ = {spec.log_folder / job_output_file, spec.rotate_logs};
  if (mode_ == OutputMode::attach) return;
  for (std::size_t rank = spec.rendezvous.first_rank(); auto& log : rank_logs_) {
    log = {log_file(spec.log_folder, rank++), spec.rotate_logs};
  }
}

std::vector<Fd> RankOutput::connect(std::size_t rank, SpawnOptions& options) {
  std::vector<Fd> ends;
  if (mode_ == OutputMode::inherit) return ends;
  const auto add_stream = [&](int destination) {
    auto terminal = mode_ == OutputMode::attach ? make_terminal_like(destination) : std::nullopt;
    Pipe pipe = terminal ? std::move(*terminal) : make_pipe();
    streams_.push_back({.rank = rank, .source = std::move(pipe.read), .destination = destination});
    return ends.emplace_back(std::move(pipe.write)).get();
  };
  const bool captured = mode_ == OutputMode::capture;
  if (captured || rank > 0) {
    options.streams[0] = ends.emplace_back(open_file("/dev/null", O_RDONLY)).get();
  }
  options.streams[1] = add_stream(STDOUT_FILENO);
  // One pipe keeps the order between the two streams, so it is used wherever they meet anyway.
  options.streams[2] =
      captured || one_destination_ ? options.streams[1] : add_stream(STDERR_FILENO);
  return ends;
}

void RankOutput::resize() const {
  for (const auto& stream : streams_) copy_window_size(stream.destination, stream.source.get());
}

void RankOutput::watch(PollSet& events) {
  reading_ = queue_.has_room(events);
  if (!reading_) return;
  const bool resting = Clock::now() < rest_until_;
  if (resting) events.wake_at(rest_until_);
  for (const auto& stream : streams_) {
    if (!resting) events.wake_on(stream.source.get());
    events.wake_at(stream.flush_at);
  }
}

bool RankOutput::forward() {
  if (!reading_) return true;
  std::size_t most = 0;
  for (auto& stream : streams_) {
    most = std::max(most, read_from(stream));
    if (Clock::now() >= stream.flush_at) flush(stream);
  }
  // Waking for every line of a chatty job would cost more than all else that a keeper does.
  const bool trickles = most > 0 && most < 2 * kibibyte && !in_dialogue_;
  rest_until_ = trickles ? Clock::now() + rest_ : Instant();
  return most > 0;
}

bool RankOutput::is_at_prompt() const {
  if (mode_ == OutputMode::inherit) return true;
  const std::string& tail = tails_.front();
  const std::string end = strip_escapes(tail.substr(tail.rfind('\n') + 1));
  return mode_ != OutputMode::capture && isatty(STDIN_FILENO) != 0 &&
         std::ranges::any_of(std::array{"(Pdb) ", "ipdb> ", ">>> ", "(gdb) "},
                             [&](const char* prompt) { return contains(end, prompt); });
}

std::size_t RankOutput::read_from(Stream& stream) {
  if (!stream.source) return 0;
  const auto bytes = read_some(stream.source.get());
  if (!bytes) {
    stream.source.close();
    flush(stream);
  }
  if (!bytes || bytes->empty()) return 0;

  auto& tail = tails_[stream.rank];
  tail += *bytes;
  if (tail.size() > 2 * tail_size_) tail.erase(0, tail.size() - tail_size_);
  rank_logs_[stream.rank].append(queue_, *bytes);

  if (mode_ != OutputMode::relay) {
    if (stream.rank == 0) pass_on(stream, *bytes);
    return bytes->size();
  }
  auto& merger = merger_for(stream);
  pass_on(stream, merger.feed(id_of(stream), *bytes));
  // Someone at a terminal has to see prompts and progress bars. A file can wait for the line's end.
  if (!merger.holds_text(id_of(stream))) {
    stream.flush_at = never;
  } else if (stream.flush_at == never && isatty(stream.destination) != 0) {
    const bool is_urgent = contains(*bytes, "\r") || bytes->ends_with(' ');
    stream.flush_at = Clock::now() + (is_urgent ? 50ms : 3000ms);
  }
  return bytes->size();
}

void RankOutput::pass_on(const Stream& stream, const std::string& bytes) {
  queue_.push(stream.destination, bytes);
  // The log joins the two streams, which may each be in the middle of a line.
  const int id = mode_ == OutputMode::relay ? id_of(stream) : 0;
  if (mode_ == OutputMode::capture) return;
  std::string text = log_merger_.feed(id, bytes);
  merged_log_.append(queue_, text += log_merger_.flush(id));
}

void RankOutput::flush(Stream& stream) {
  pass_on(stream, merger_for(stream).flush(id_of(stream)));
  stream.flush_at = never;
}

void RankOutput::drain(Stream& stream) {
  // A child that the rank left behind may write without end. A terminal gives 4 KiB a read.
  for (int reads = 0; reads < 32 && read_from(stream) > 0; ++reads) {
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
  streams_.clear();
  for (auto& tail : tails_) tail.clear();
}

LineMerger& RankOutput::merger_for(const Stream& stream) {
  return mergers_[stream.destination == STDOUT_FILENO ? 0 : 1];
}

int RankOutput::id_of(const Stream& stream) const {
  return static_cast<int>(&stream - streams_.data());
}

}  // namespace inspan
