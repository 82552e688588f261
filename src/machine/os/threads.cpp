#include "machine/os/threads.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/fd.h"

namespace inspan {

std::optional<ThreadTimes> parse_schedstat(std::string_view text) {
  const auto words = split(trim(text), ' ');
  if (words.size() < 3) return std::nullopt;
  const auto running = parse_integer(words[0]).value_or(-1);
  const auto queued = parse_integer(words[1]).value_or(-1);
  const auto turns = parse_integer(words[2]).value_or(-1);
  // A kernel with the statistics switched off writes zeros.
  if (running < 0 || queued < 0 || turns <= 0) return std::nullopt;
  return ThreadTimes{
      .running = running * 1ns, .queued = queued * 1ns, .turns = static_cast<std::uint64_t>(turns)};
}

std::optional<ThreadTimes> read_thread_times(pid_t pid, pid_t thread) {
  return parse_schedstat(
      read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, thread)).value_or(""));
}

std::string thread_name(pid_t pid, pid_t thread) {
  return std::string(
      trim(read_file(fmt::format("/proc/{}/task/{}/comm", pid, thread)).value_or("")));
}

Wait classify_wait(char state, std::string_view channel) {
  if (state == 'R') return Wait::none;
  if (state == 'D') return Wait::storage;
  if (state == 'T' || state == 't') return Wait::stopped;
  if (channel.empty() || channel == "0") return Wait::hidden;
  // Names vary between kernels, and some clients of remote file systems sleep interruptibly.
  constexpr std::array<std::pair<std::string_view, Wait>, 6> parts{{
      {"request_wait_answer fuse_ rpc_wait nfs ptlrpc osc_ ceph_ wait_for_response cxiWait "
       "folio_wait wait_on_page",
       Wait::storage},
      {"futex", Wait::lock},
      {"poll select", Wait::poll},
      {"nanosleep", Wait::timer},
      {"pipe unix_stream wait_for_partner", Wait::pipe},
      {"sk_wait tcp_ inet_", Wait::network},
  }};
  for (const auto& [names, wait] : parts) {
    const auto is_part = [&](std::string_view name) { return contains(channel, name); };
    if (std::ranges::any_of(split(names, ' '), is_part)) return wait;
  }
  return Wait::other;
}

Wait read_wait(pid_t pid, char state) {
  if (state != 'S') return classify_wait(state, "");
  return classify_wait(state, read_file(fmt::format("/proc/{}/wchan", pid)).value_or(""));
}

}  // namespace inspan
