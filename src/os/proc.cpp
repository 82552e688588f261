#include "os/proc.h"

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <map>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "os/fd.h"
#include "os/host.h"

namespace inspan {
namespace {

Seconds from_ticks(std::uint64_t ticks) {
  return Seconds(static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

// The number after `key` in a file of "key value" lines, or 0.
std::uint64_t counter_in(std::string_view text, std::string_view key) {
  for (const auto line : split(text, '\n')) {
    if (line.starts_with(key)) return parse_integer(trim(line.substr(key.size()))).value_or(0);
  }
  return 0;
}

// Finds children through the kernel's own lists, or, on a kernel built without them, through one
// scan of all processes.
class Family {
 public:
  Family() : has_lists_(access("/proc/thread-self/children", R_OK) == 0) {
    if (has_lists_) return;
    for (const pid_t pid : numbered_entries("/proc")) {
      if (const auto stat = read_process_stat(pid)) scanned_[stat->parent].push_back(pid);
    }
  }

  std::vector<pid_t> children(pid_t parent) {
    if (!has_lists_) return std::exchange(scanned_[parent], {});
    std::vector<pid_t> found;
    for (const pid_t thread : numbered_entries(fmt::format("/proc/{}/task", parent))) {
      const auto list =
          read_file(fmt::format("/proc/{}/task/{}/children", parent, thread)).value_or("");
      for (const auto word : split(list, ' ')) {
        if (const auto pid = parse_integer(word)) found.push_back(static_cast<pid_t>(*pid));
      }
    }
    return found;
  }

 private:
  bool has_lists_;
  std::map<pid_t, std::vector<pid_t>> scanned_;
};

}  // namespace

std::optional<ProcessStat> parse_process_stat(std::string_view text) {
  // The name, in brackets, may itself hold spaces and brackets.
  const auto name_end = text.rfind(") ");
  const auto pid = parse_integer(text.substr(0, text.find(' ')));
  if (!pid || name_end == std::string_view::npos) return std::nullopt;
  const auto fields = split(text.substr(name_end + 2), ' ');
  if (fields.size() < 22 || fields[0].empty()) return std::nullopt;
  // Numbered as in proc(5).
  const auto field = [&](std::size_t number) {
    return static_cast<std::uint64_t>(parse_integer(fields[number - 3]).value_or(0));
  };
  return ProcessStat{.pid = static_cast<pid_t>(*pid),
                     .state = fields[0][0],
                     .parent = static_cast<pid_t>(field(4)),
                     .group = static_cast<pid_t>(field(5)),
                     .cpu_time = from_ticks(field(14) + field(15)),
                     .start_ticks = field(22),
                     .resident = field(24) * static_cast<Bytes>(sysconf(_SC_PAGESIZE))};
}

std::optional<ProcessStat> read_process_stat(pid_t pid) {
  return parse_process_stat(read_file(fmt::format("/proc/{}/stat", pid)).value_or(""));
}

std::uint64_t own_start_ticks() {
  return read_process_stat(getpid()).value_or(ProcessStat()).start_ticks;
}

std::optional<ProcessDetails> read_process_details(pid_t pid) {
  const auto process = read_process_stat(pid);
  struct stat folder{};
  if (!process || stat(fmt::format("/proc/{}", pid).c_str(), &folder) != 0) return std::nullopt;
  ProcessDetails details{.user = user_name(folder.st_uid), .resident = process->resident};

  std::string command = read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  while (command.ends_with('\0')) command.pop_back();
  if (!command.empty()) {
    for (const auto word : split(command, '\0')) details.command.emplace_back(word);
  }

  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const Seconds age = uptime.tv_sec * 1s + uptime.tv_nsec * 1ns - from_ticks(process->start_ticks);
  if (age > 0s) details.cpu_percent = 100 * (process->cpu_time / age);
  return details;
}

std::vector<std::pair<std::string, std::string>> open_files(pid_t pid) {
  std::vector<std::pair<std::string, std::string>> files;
  for (const int fd : numbered_entries(fmt::format("/proc/{}/fd", pid))) {
    const std::string link = fmt::format("/proc/{}/fd/{}", pid, fd);
    std::error_code closed;
    files.emplace_back(link, std::filesystem::read_symlink(link, closed));
  }
  return files;
}

std::uint64_t main_thread_io(pid_t pid) {
  const std::string text = read_file(fmt::format("/proc/{0}/task/{0}/io", pid)).value_or("");
  return counter_in(text, "rchar:") + counter_in(text, "wchar:");
}

std::uint64_t oom_kill_count() {
  return counter_in(read_file("/proc/vmstat").value_or(""), "oom_kill ");
}

std::vector<pid_t> children_of(pid_t parent) {
  return Family().children(parent);
}

std::vector<pid_t> descendants_of(pid_t ancestor) {
  Family family;
  auto found = family.children(ancestor);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto children = family.children(found[i]);
    found.insert(found.end(), children.begin(), children.end());
  }
  return found;
}

}  // namespace inspan
