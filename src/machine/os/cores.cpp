#include "machine/os/cores.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/cgroup.h"

namespace inspan {

std::vector<int> allowed_cores(pid_t pid) {
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(pid, sizeof mask, mask.data()) != 0) return {};
  const std::size_t count = CPU_COUNT_S(sizeof mask, mask.data());
  std::vector<int> cores;
  for (int core = 0; cores.size() < count; ++core) {
    if (CPU_ISSET_S(core, sizeof mask, mask.data())) cores.push_back(core);
  }
  return cores;
}

std::vector<int> usable_cores() {
  auto cores = allowed_cores(0);
  if (cores.empty()) throw_errno("read the affinity mask");
  const auto quota = cgroup_quota(read_file("/proc/self/cgroup").value_or(""), cgroup_mount);
  if (quota && *quota < static_cast<double>(cores.size())) {
    cores.resize(static_cast<std::size_t>(std::ceil(*quota)));
  }
  return cores;
}

std::map<int, Seconds> parse_idle_times(std::string_view stat) {
  const auto ticks_a_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  std::map<int, Seconds> idle;
  for (const auto line : split(stat, '\n')) {
    if (!line.starts_with("cpu")) continue;
    const auto words = split(line.substr(3), ' ');
    const auto core = parse_integer(words.front());
    if (!core || words.size() < 6) continue;
    // The second is time spent idle while something waits for storage.
    const double ticks = parse_real(words[4]).value_or(0) + parse_real(words[5]).value_or(0);
    idle[static_cast<int>(*core)] = Seconds(ticks / ticks_a_second);
  }
  return idle;
}

}  // namespace inspan
