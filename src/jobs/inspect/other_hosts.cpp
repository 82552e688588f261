#include "jobs/inspect/other_hosts.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/poll_set.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

constexpr auto host_patience = 6s;
constexpr std::size_t most_hosts = 100;
constexpr Bytes longest_answer = 16 * mebibyte;

// A login that runs a command often lacks the user's environment, but has the same folders.
std::string remote_command(bool cpu) {
  const Path own = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::vector<std::string> words{
      "sh", "-c", R"(PATH=$PATH:$0:$HOME/.local/bin; exec inspan status --json "$@")", own};
  if (cpu) words.emplace_back("--cpu");
  return shell_line(words);
}

// One ssh, and what it has printed.
class HostQuery {
 public:
  HostQuery(const Path& ssh, const std::string& host, const std::string& command) : host_(host) {
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    const Fd nothing = open_file("/dev/null", O_RDONLY);
    pid_ = spawn({.program = ssh,
                  .arguments = {"ssh", "-T", "-o", "BatchMode=yes", host, command},
                  .environment = current_environment(),
                  .streams = {nothing.get(), out.write.get(), err.write.get()},
                  .grouping = Grouping::new_session,
                  .die_with_parent = true});
    streams_ = {std::move(out.read), std::move(err.read)};
  }

  // A master connection that ssh leaves behind may keep the other stream open.
  bool has_answered() const { return !streams_[0]; }
  void watch(PollSet& events) const {
    for (const Fd& stream : streams_) events.wake_on(stream.get());
  }
  void poll() {
    for (std::size_t i = 0; i < streams_.size(); ++i) {
      const auto bytes = streams_[i] ? read_some(streams_[i].get()) : std::nullopt;
      texts_[i] += bytes.value_or("");
      if (!bytes || texts_[i].size() > longest_answer) streams_[i].close();
    }
  }

  HostStatus finish() {
    poll();
    kill(has_answered() ? pid_ : -pid_, SIGKILL);
    wait_for(pid_);
    // The login may have printed something before and after.
    const std::string text = "\n" + texts_[0];
    const std::size_t start = std::min(text.rfind("\n{"), text.size());
    Json status = parse_json(text.substr(start, text.rfind('}') + 1 - start));
    if (status.contains("gpus") && status["gpus"].is_array()) return {host_, std::move(status), ""};
    const std::string last(trim(split(trim(texts_[1]), '\n').back()));
    if (!has_answered())
      return {host_, nullptr, "no answer within " + format_duration(host_patience)};
    if (last.ends_with("inspan: not found")) return {host_, nullptr, "inspan is not on its PATH"};
    return {host_, nullptr,
            last.empty() ? "its answer is not a status" : shorten(printable(last), 200)};
  }

 private:
  std::string host_;
  pid_t pid_ = 0;
  std::array<Fd, 2> streams_;
  std::array<std::string, 2> texts_;
};

}  // namespace

std::vector<std::string> parse_hosts(const std::string& list) {
  std::vector<std::string> hosts;
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) || contains("-_.@:/[]%+", {&c, 1});
  };
  for (const auto piece : split(list, ',')) {
    const std::string host(trim(piece));
    if (host.starts_with('-') || !std::ranges::all_of(host, is_plain))
      throw UsageError("--hosts takes names as ssh does, with commas between them (got \"{}\")",
                       printable(host));
    if (!host.empty() && std::ranges::count(hosts, host) == 0) hosts.push_back(host);
    if (hosts.size() > most_hosts) throw UsageError("--hosts takes at most {} names", most_hosts);
  }
  if (hosts.empty()) throw UsageError("--hosts needs a name, as in --hosts a,b");
  return hosts;
}

std::vector<HostStatus> ask_hosts(std::span<const std::string> hosts, bool cpu) {
  const Path ssh = find_program("ssh", current_environment());
  const std::string command = remote_command(cpu);
  std::vector<HostQuery> queries;
  for (const auto& host : hosts) queries.emplace_back(ssh, host, command);
  const Instant deadline = Clock::now() + host_patience;
  while (Clock::now() < deadline && !std::ranges::all_of(queries, &HostQuery::has_answered)) {
    PollSet events;
    events.wake_at(deadline);
    for (const auto& query : queries) query.watch(events);
    events.wait();
    for (auto& query : queries) query.poll();
  }
  std::vector<HostStatus> answers;
  for (auto& query : queries) answers.push_back(query.finish());
  return answers;
}

}  // namespace inspan
