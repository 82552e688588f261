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

std::vector<pid_t> numbered_entries(const Path& folder) {
  std::vector<pid_t> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (const auto number = parse_integer(entry->path().filename().native())) {
      numbers.push_back(static_cast<pid_t>(*number));
    }
  }
  return numbers;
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
