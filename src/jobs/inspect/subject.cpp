#include "jobs/inspect/subject.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "jobs/job/protocol.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

bool starts_ranks(const ProcessStat& process) {
  if (is_one_of(
          process.name,
          "torchrun pt_elastic deepspeed accelerate horovodrun orted prted prterun slurmstepd"))
    return true;
  const auto command = command_of(process.pid);
  return !command.empty() && process.name != "inspan" && is_launcher(command);
}

// The leases that a keeper holds open. Empty for another user's.
std::set<std::string> lease_files_of(pid_t keeper) {
  std::set<std::string> names;
  for (const auto& [link, target] : open_files(keeper)) names.insert(Path(target).filename());
  return names;
}

}  // namespace

bool is_keeper(pid_t pid) {
  return read_process_stat(pid).value_or(ProcessStat()).name == keeper_name;
}

std::vector<pid_t> keepers_of(pid_t launcher) {
  auto children = children_of(launcher);
  std::erase_if(children, std::not_fn(is_keeper));
  return children;
}

pid_t whole_job_of(pid_t pid) {
  for (const pid_t above : ancestors_of(pid)) {
    const auto process = read_process_stat(pid);
    const auto parent = read_process_stat(above);
    if (!process || !parent) break;
    const bool is_spawned = contains(join(command_of(pid), " "), "multiprocessing.spawn");
    const bool is_rank = parent->name == keeper_name || starts_ranks(*parent);
    if (process->name != "pt_data_worker" && !is_spawned && !is_rank) break;
    pid = above;
  }
  return pid;
}

std::optional<std::map<std::string, Bytes>> lease_of(pid_t root,
                                                     std::span<const LeaseRecord> leases) {
  if (leases.empty()) return std::nullopt;
  auto family = ancestors_of(root);
  family.insert(family.begin(), root);
  // A search holds the leases of all its trials, and each keeper only its own.
  std::set<std::string> held;
  for (const pid_t pid : family) {
    if (is_keeper(pid)) held.merge(lease_files_of(pid));
  }
  const auto below = descendants_of(root);
  std::optional<std::map<std::string, Bytes>> uuids;
  for (const auto& lease : leases) {
    const bool is_above = std::ranges::count(family, lease.pid) > 0 &&
                          (held.empty() || held.contains(lease_file_name(lease.id)));
    if (!is_above && std::ranges::count(below, lease.pid) == 0) continue;
    if (!uuids) uuids.emplace();
    for (const auto& uuid : lease.uuids) (*uuids)[uuid] += lease.share;
  }
  return uuids;
}

}  // namespace inspan
