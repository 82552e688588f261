#include "os/cores.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace inspan {
namespace {

std::optional<double> quota_in(const Path& group) {
  std::string text = read_file(group / "cpu.max").value_or("");
  if (text.empty()) {
    text = read_file(group / "cpu.cfs_quota_us").value_or("") + " " +
           read_file(group / "cpu.cfs_period_us").value_or("");
  }
  const auto words = split(text, ' ');
  const auto quota = parse_real(trim(words.front())).value_or(0);
  const auto period = parse_real(trim(words.back())).value_or(0);
  if (quota > 0 && period > 0) return quota / period;
  return std::nullopt;
}

}  // namespace

std::optional<double> cgroup_quota(std::string_view membership, const Path& mount) {
  std::optional<double> tightest;
  for (const auto line : split(membership, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool version_1 = is_one_of("cpu", replace_all(fields[1], ",", " "));
    if (!version_1 && !fields[1].empty()) continue;
    // A container may see only its own group, at the top of the mount; the walk ends there.
    Path group = Path(line.substr(fields[0].size() + fields[1].size() + 2)).relative_path();
    for (;; group = group.parent_path()) {
      if (const auto quota = quota_in((version_1 ? mount / "cpu" : mount) / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

std::vector<int> usable_cores() {
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) throw_errno("read the affinity mask");
  std::vector<int> cores;
  for (int core = 0; core < static_cast<int>(mask.size()) * CPU_SETSIZE; ++core) {
    if (CPU_ISSET_S(core, sizeof mask, mask.data())) cores.push_back(core);
  }
  const auto quota = cgroup_quota(read_file("/proc/self/cgroup").value_or(""), "/sys/fs/cgroup");
  if (quota && *quota < static_cast<double>(cores.size())) {
    cores.resize(static_cast<std::size_t>(std::ceil(*quota)));
  }
  return cores;
}

}  // namespace inspan
