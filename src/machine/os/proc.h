#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "machine/os/environment.h"

namespace inspan {

// From /proc/PID/stat.
struct ProcessStat {
  pid_t pid = 0;
  std::string name;  // of its main thread
  char state = '?';
  pid_t parent = 0;
  pid_t group = 0;
  Seconds cpu_time{};
  Seconds reaped_cpu_time{};      // of the children that it has waited for
  std::uint64_t start_ticks = 0;  // since boot; with the pid, it names one process for good
  Bytes resident = 0;
};

std::optional<ProcessStat> parse_process_stat(std::string_view text);
std::optional<ProcessStat> read_process_stat(pid_t pid);

std::uint64_t own_start_ticks();
Seconds age_of(const ProcessStat& process);

// The number after `key` in a file of "key value" lines, such as /proc/PID/status.
std::optional<std::uint64_t> counter_in(std::string_view text, std::string_view key);

std::vector<std::string> command_of(pid_t pid);
// As it was when the program started. Empty for another user's process.
Environment environment_of(pid_t pid);

struct ProcessDetails {
  std::string user;
  std::vector<std::string> command;
  double cpu_percent = 0;  // over its whole life, as ps shows it
  Bytes resident = 0;
};

// Absent for a process that has ended or that we cannot see.
std::optional<ProcessDetails> read_process_details(pid_t pid);

// Each descriptor's link in /proc, and what it points to.
std::vector<std::pair<std::string, std::string>> open_files(pid_t pid);

// The bytes that the process's main thread has read and written so far. Absent for another user's.
std::optional<std::uint64_t> main_thread_io(pid_t pid);

// The bytes that all its threads have read so far. Zero for another user's.
std::uint64_t bytes_read(pid_t pid);

// How many processes the kernel has killed for lack of memory since it started.
std::uint64_t oom_kill_count();

std::vector<pid_t> children_of(pid_t parent);
// Parents come before their children.
std::vector<pid_t> descendants_of(pid_t ancestor);
// Its parent comes first.
std::vector<pid_t> ancestors_of(pid_t descendant);

}  // namespace inspan
