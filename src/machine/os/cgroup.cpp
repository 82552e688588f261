#include "machine/os/cgroup.h"

#include <algorithm>
#include <vector>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

std::vector<Path> groups_of(std::string_view membership, const Path& mount,
                            std::string_view controller) {
  std::vector<Path> groups;
  for (const auto line : split(membership, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool version_1 = is_one_of(controller, replace_all(fields[1], ",", " "));
    if (!version_1 && !fields[1].empty()) continue;
    // A container may see only its own group, at the top of the mount; the walk ends there.
    Path group = Path(line.substr(fields[0].size() + fields[1].size() + 2)).relative_path();
    for (;; group = group.parent_path()) {
      groups.push_back((version_1 ? mount / controller : mount) / group);
      if (group.empty()) break;
    }
  }
  return groups;
}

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

std::optional<Bytes> memory_left_in(const Path& group) {
  const auto version_2 = read_file(group / "memory.max");
  const std::string text =
      version_2 ? *version_2 : read_file(group / "memory.limit_in_bytes").value_or("");
  const auto limit = static_cast<Bytes>(parse_integer(trim(text)).value_or(0));
  // Version 1 writes "no limit" as a huge number.
  if (limit == 0 || limit > gibibyte * gibibyte) return std::nullopt;
  const std::string stat = read_file(group / "memory.stat").value_or("");
  const Bytes used = counter_in(stat, version_2 ? "anon " : "total_rss ").value_or(0) +
                     counter_in(stat, version_2 ? "shmem " : "total_shmem ").value_or(0);
  return limit - std::min(limit, used);
}

template <typename Value>
std::optional<Value> tightest(const std::vector<Path>& groups,
                              std::optional<Value> (*read)(const Path&)) {
  std::optional<Value> least;
  for (const auto& group : groups) {
    if (const auto value = read(group)) least = std::min(*value, least.value_or(*value));
  }
  return least;
}

}  // namespace

std::optional<double> cgroup_quota(std::string_view membership, const Path& mount) {
  return tightest(groups_of(membership, mount, "cpu"), quota_in);
}

std::optional<Bytes> cgroup_memory_left(std::string_view membership, const Path& mount) {
  return tightest(groups_of(membership, mount, "memory"), memory_left_in);
}

}  // namespace inspan
