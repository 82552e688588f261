#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "machine/os/wait.h"

// What the scheduler tells of one thread.
namespace inspan {

struct ThreadTimes {
  Seconds running{};
  Seconds queued{};  // ready to run, and waiting for a core
  std::uint64_t turns = 0;
};

std::optional<ThreadTimes> parse_schedstat(std::string_view text);
// Absent if the thread has ended, or the kernel keeps no such figures.
std::optional<ThreadTimes> read_thread_times(pid_t pid, pid_t thread);
std::string thread_name(pid_t pid, pid_t thread);

// `state` is the letter in /proc/PID/stat, and `channel` the kernel function in /proc/PID/wchan.
Wait classify_wait(char state, std::string_view channel);
// What the main thread waits for. Of another user's, only `storage` and `stopped` can be told.
Wait read_wait(pid_t pid, char state);

}  // namespace inspan
