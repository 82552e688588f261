#include "machine/os/proc.h"

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <map>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/fd.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

Seconds from_ticks(std::uint64_t ticks) {
  return Seconds(static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

// The words of a file that ends each with a zero byte.
std::vector<std::string> words_in(const std::string& file) {
  std::string text = read_file(file).value_or("");
  while (text.ends_with('\0')) text.pop_back();
  if (text.empty()) return {};
  const auto words = split(text, '\0');
  return {words.begin(), words.end()};
}

// Finds children through the kernel's own lists, or, on a kernel built without them, through one
// scan of all processes.
class ChildFinder {
 public:
  ChildFinder() : has_lists_(access("/proc/thread-self/children", R_OK) == 0) {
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
  const auto name_start = text.find(" (");
  const auto pid = parse_integer(text.substr(0, name_start));
  if (!pid || name_end == std::string_view::npos || name_end < name_start + 2) return std::nullopt;
  const auto fields = split(text.substr(name_end + 2), ' ');
  if (fields.size() < 22 || fields[0].empty()) return std::nullopt;
  // Numbered as in proc(5).
  const auto field = [&](std::size_t number) {
    return static_cast<std::uint64_t>(parse_integer(fields[number - 3]).value_or(0));
  };
  return ProcessStat{.pid = static_cast<pid_t>(*pid),
                     .name = std::string(text.substr(name_start + 2, name_end - name_start - 2)),
                     .state = fields[0][0],
                     .parent = static_cast<pid_t>(field(4)),
                     .group = static_cast<pid_t>(field(5)),
                     .cpu_time = from_ticks(field(14) + field(15)),
                     .reaped_cpu_time = from_ticks(field(16) + field(17)),
                     .start_ticks = field(22),
                     .resident = field(24) * static_cast<Bytes>(sysconf(_SC_PAGESIZE))};
}

std::optional<ProcessStat> read_process_stat(pid_t pid) {
  return parse_process_stat(read_file(fmt::format("/proc/{}/stat", pid)).value_or(""));
}

std::uint64_t own_start_ticks() {
  return read_process_stat(getpid()).value_or(ProcessStat()).start_ticks;
}

Seconds age_of(const ProcessStat& process) {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  return (uptime.tv_sec * 1s) + (uptime.tv_nsec * 1ns) - from_ticks(process.start_ticks);
}

std::optional<std::uint64_t> counter_in(std::string_view text, std::string_view key) {
  for (const auto line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const auto rest = trim(line.substr(key.size()));
    return parse_integer(rest.substr(0, rest.find_first_of(" \t")));
  }
  return std::nullopt;
}

std::vector<std::string> command_of(pid_t pid) {
  return words_in(fmt::format("/proc/{}/cmdline", pid));
}

Environment environment_of(pid_t pid) {
  Environment environment;
  for (const auto& entry : words_in(fmt::format("/proc/{}/environ", pid))) {
    const auto equals = entry.find('=');
    if (equals != std::string::npos)
      environment[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return environment;
}

std::optional<ProcessDetails> read_process_details(pid_t pid) {
  const auto process = read_process_stat(pid);
  struct stat folder{};
  if (!process || stat(fmt::format("/proc/{}", pid).c_str(), &folder) != 0) return std::nullopt;
  ProcessDetails details{
      .user = user_name(folder.st_uid), .command = command_of(pid), .resident = process->resident};
  const Seconds age = age_of(*process);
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

std::optional<std::uint64_t> main_thread_io(pid_t pid) {
  const std::string text = read_file(fmt::format("/proc/{0}/task/{0}/io", pid)).value_or("");
  const auto read = counter_in(text, "rchar:");
  if (!read) return std::nullopt;
  return *read + counter_in(text, "wchar:").value_or(0);
}

std::uint64_t bytes_read(pid_t pid) {
  return counter_in(read_file(fmt::format("/proc/{}/io", pid)).value_or(""), "rchar:").value_or(0);
}

std::uint64_t oom_kill_count() {
  return counter_in(read_file("/proc/vmstat").value_or(""), "oom_kill ").value_or(0);
}

std::vector<pid_t> children_of(pid_t parent) {
  return ChildFinder().children(parent);
}

std::vector<pid_t> descendants_of(pid_t ancestor) {
  ChildFinder family;
  auto found = family.children(ancestor);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto children = family.children(found[i]);
    found.insert(found.end(), children.begin(), children.end());
  }
  return found;
}

std::vector<pid_t> ancestors_of(pid_t descendant) {
  std::vector<pid_t> found;
  for (auto process = read_process_stat(descendant); process && process->parent > 0;
       process = read_process_stat(process->parent)) {
    found.push_back(process->parent);
  }
  return found;
}

}  // namespace inspan
