#include "jobs/job/warm_start.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/numbers.h"
#include "base/text.h"
#include "jobs/job/failure.h"

namespace inspan {
namespace {

bool send_request(const Fd& socket, const SpawnOptions& options) {
  std::string words = options.program.string() + '\0';
  for (const auto& argument : options.arguments) words += argument + '\0';
  for (const auto& [name, value] : options.environment)
    words += fmt::format("{}={}{}", name, value, '\0');
  const Fd file = memory_file(words);

  std::string text = std::to_string(options.arguments.size());
  std::vector<int> fds{file.get()};
  const auto pass = [&](int fd, int number) {
    fds.push_back(fd);
    text += fmt::format(" {}", number);
  };
  for (int stream = 0; stream < 3; ++stream)
    pass(options.streams[stream] < 0 ? stream : options.streams[stream], stream);
  for (const int fd : options.passed_fds) pass(fd, fd);

  const std::size_t size = fds.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(size));
  const cmsghdr header{
      .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(control.data(), &header, sizeof header);
  std::memcpy(&control[CMSG_LEN(0)], fds.data(), size);
  iovec body{.iov_base = text.data(), .iov_len = text.size()};
  const msghdr message{.msg_iov = &body,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
  return TEMP_FAILURE_RETRY(sendmsg(socket.get(), &message, MSG_NOSIGNAL)) > 0;
}

// What Python puts first on its path.
Path first_on_path(std::span<const std::string> entry) {
  std::error_code ignored;
  if (entry[0] == "-m") return std::filesystem::current_path(ignored);
  return std::filesystem::canonical(entry[0], ignored).parent_path();
}

}  // namespace

std::size_t find_python_entry(const Command& command) {
  const auto& words = command.arguments;
  const std::size_t at = skip_python_options(words);
  const bool has_entry = at < words.size() &&
                         (words[at] == "-m" ? at + 1 < words.size() : !words[at].starts_with('-'));
  if (command.program.filename().string().starts_with("python") && has_entry && !is_launcher(words))
    return at;
  throw UsageError(
      "--warm needs a Python script, \"python -m MODULE\" or FILE.py:FUNCTION, with no "
      "wrapper or launcher before it (got {})",
      shell_line(std::span(words).first(std::min<std::size_t>(words.size(), 3))));
}

WarmStart::WarmStart(const Command& command, const Environment& environment, std::size_t ranks,
                     std::span<const std::string> more_modules, Reaper& reaper, Notify warn)
    : reaper_(reaper), warn_(std::move(warn)) {
  const std::span words(command.arguments);
  const std::size_t entry = find_python_entry(command);
  // The first optimizer imports the second, which takes as long as the first.
  std::vector<std::string> modules{"torch", "torch._dynamo", "numpy.random"};
  modules.insert(modules.end(), more_modules.begin(), more_modules.end());

  auto [ours, theirs] = make_socket_pair();
  Pipe output = make_pipe();
  const Fd null = open_file("/dev/null", O_RDONLY);
  SpawnOptions server{.program = command.program,
                      .arguments = {words.begin(), words.first(entry).end()},
                      .environment = environment,
                      .streams = {null.get(), output.write.get(), output.write.get()},
                      .passed_fds = {theirs.get()},
                      .grouping = Grouping::new_session,
                      .die_with_parent = true};
  // A rank writes its own command line over the server's, so that needs room to spare.
  server.arguments.insert(
      server.arguments.end(),
      {"-m", "inspan._warm", std::to_string(theirs.get()), std::to_string(ranks),
       std::to_string(entry), first_on_path(words.subspan(entry)), join(modules, ","),
       std::string(std::min<std::size_t>(shell_line(words).size() + 200, 4000), ' ')});
  server_ = spawn(server);
  reaper_.spare(server_);
  socket_ = std::move(ours);
  output_pipe_ = std::move(output.read);
}

WarmStart::WarmStart(ForkedScript script, const Environment& environment, std::size_t ranks,
                     std::span<const std::string> modules, Reaper& reaper, Notify warn)
    : reaper_(reaper), warn_(std::move(warn)), server_(script.pid), socket_(script.socket) {
  Pipe output = make_pipe();
  const Fd null = open_file("/dev/null", O_RDONLY);
  SpawnOptions setup{.arguments = {std::to_string(ranks)},
                     .environment = environment,
                     .streams = {null.get(), output.write.get(), output.write.get()}};
  setup.arguments.insert(setup.arguments.end(), modules.begin(), modules.end());
  reaper_.spare(server_);
  output_pipe_ = std::move(output.read);
  if (!send_request(socket_, setup)) give_up();
}

void WarmStart::watch(PollSet& events) const {
  events.wake_on(socket_.get());
  events.wake_on(output_pipe_.get());
}

void WarmStart::poll() {
  if (receive(Clock::now())) ready_ = true;
}

std::optional<std::string> WarmStart::receive(Instant deadline) {
  while (server_ != 0) {
    std::array<char, 32> text{};
    const ssize_t size = recv(socket_.get(), text.data(), text.size(), MSG_DONTWAIT);
    const bool is_gone = size == 0 || (size < 0 && errno != EAGAIN);
    output_ += read_some(output_pipe_.get()).value_or("");
    output_.erase(0, output_.size() - std::min<std::size_t>(output_.size(), 32 * kibibyte));
    if (size > 0) return std::string(text.data(), size);
    if (is_gone) give_up();
    if (is_gone || Clock::now() >= deadline) break;
    PollSet events;
    watch(events);
    events.wake_at(deadline);
    events.wait();
  }
  return std::nullopt;
}

std::optional<pid_t> WarmStart::spawn_keeper(SpawnOptions keeper) {
  if (server_ == 0) return std::nullopt;
  keeper.program = fmt::format("/proc/{}/exe", getpid());
  const auto answer = send_request(socket_, keeper) ? receive(Clock::now() + 30s) : std::nullopt;
  if (const auto pid = parse_integer(answer.value_or("")).value_or(0); pid > 0) return pid;
  give_up();

  return std::nullopt;
}

void WarmStart::give_up() {
  if (server_ == 0) return;
  end();
  const RankFailure failure = analyse_failure(0, {.code = 1}, output_);
  const std::string& reason = failure.exception.empty() ? failure.last_line : failure.exception;
  warn_(fmt::format("the Python behind --warm has ended, so trials start cold{}{}",
                    reason.empty() ? "" : ": ", reason));
}

void WarmStart::end() {
  if (server_ == 0) return;
  kill(-server_, SIGKILL);
  wait_for(server_);
  reaper_.forget(std::exchange(server_, 0));
  // Those that stand by for the next job.
  reaper_.kill_strays();
  socket_.close();
  output_pipe_.close();
}

WarmRank parse_warm_rank(std::string_view argument) {
  const auto parts = split(argument, ':');
  WarmRank warm_rank{.pid = static_cast<pid_t>(parse_integer(parts.front()).value_or(0)),
                     .socket = Fd(static_cast<int>(parse_integer(parts.back()).value_or(-1)))};
  if (warm_rank.pid <= 0 || fcntl(warm_rank.socket.get(), F_SETFD, FD_CLOEXEC) != 0) {
    throw UsageError("{} names no sleeping process", argument);
  }
  return warm_rank;
}

pid_t wake(WarmRank warm_rank, const SpawnOptions& options) {
  setpgid(warm_rank.pid, warm_rank.pid);
  if (!send_request(warm_rank.socket, options)) throw_errno("start a warm rank");
  return warm_rank.pid;
}

}  // namespace inspan
