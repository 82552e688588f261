#include "jobs/diagnose/roles.h"

#include <algorithm>

namespace inspan {
namespace {

struct Member {
  const ProcessReading* last = nullptr;
  Seconds demand{};
  int looks = 0;
  int stirs = 0;
  int blocked = 0;
  bool is_alive = false;
  bool is_marked = false;  // beyond doubt a trainer
};

using Members = std::map<pid_t, Member>;

Members gather(std::span<const Sample> samples) {
  Members members;
  for (const auto& sample : samples) {
    for (const auto& process : sample.processes) {
      Member& member = members[process.pid];
      member.last = &process;
      member.demand += process.demand;
      ++member.looks;
      member.stirs += static_cast<int>(process.was_active ||
                                       (process.main_turns > 0 && process.wait != Wait::timer));
      member.blocked +=
          static_cast<int>(process.wait == Wait::storage || process.wait == Wait::timer ||
                           process.wait == Wait::network);
      member.is_alive = &sample == &samples.back();
      member.is_marked = process.has_peers;
    }
  }
  for (const auto& gpu : samples.back().gpus) {
    for (const auto& process : gpu.occupancy.processes.value_or(std::vector<GpuProcess>())) {
      if (members.contains(process.pid)) members[process.pid].is_marked = true;
    }
  }
  return members;
}

// The nearest ancestor that `accept` takes, or 0.
template <typename Accept>
pid_t ancestor(const Members& members, pid_t pid, Accept accept) {
  for (std::size_t steps = 0; steps < members.size(); ++steps) {
    pid = members.at(pid).last->parent;
    if (!members.contains(pid)) break;
    if (accept(pid)) return pid;
  }
  return 0;
}

void mark_owners_of_workers(Members& members) {
  for (const auto& [pid, member] : members) {
    if (!member.last->is_named_worker()) continue;
    const pid_t owner = ancestor(
        members, pid, [&](pid_t other) { return !members.at(other).last->is_fork_server; });
    if (owner != 0) members[owner].is_marked = true;
  }
}

// From the top of the tree down, the first processes that work, or else the leaves.
std::set<pid_t> guess_trainers(const Members& members, const Sample& last, Seconds span) {
  std::set<pid_t> parents;
  Seconds most_cpu{};
  for (const auto& process : last.processes) {
    if (process.is_helper) continue;
    parents.insert(process.parent);
    most_cpu = std::max(most_cpu, process.lifetime_cpu);
  }
  std::set<pid_t> trainers;
  for (const auto& process : last.processes) {
    const Member& member = members.at(process.pid);
    const auto is_trainer = [&](pid_t pid) { return trainers.contains(pid); };
    if (process.is_helper || ancestor(members, process.pid, is_trainer) != 0) continue;
    // A starved trainer takes little time, but keeps waking for what its own copies send.
    const bool is_fed = 2 * member.stirs > member.looks &&
                        std::ranges::any_of(last.processes, [&](const auto& child) {
                          return child.parent == process.pid && child.is_copy && !child.is_helper;
                        });
    const bool works = member.demand > span / 20 || is_fed;
    // Such as the `tee` of a pipeline.
    const bool is_bystander = process.lifetime_cpu < most_cpu / 20;
    if (works || (!parents.contains(process.pid) && !is_bystander)) trainers.insert(process.pid);
  }
  if (trainers.empty() && !parents.empty()) {
    // What used the time waits for a child that has used none.
    const auto cpu = [](const ProcessReading& process) {
      return process.is_helper ? -1s : process.lifetime_cpu;
    };
    trainers.insert(std::ranges::max_element(last.processes, {}, cpu)->pid);
  }
  return trainers;
}

}  // namespace

Roles assign_roles(std::span<const Sample> samples) {
  if (samples.empty()) return {};
  Members members = gather(samples);
  mark_owners_of_workers(members);
  Seconds span{};
  for (const auto& sample : samples) span += sample.elapsed;

  Roles roles;
  for (const auto& [pid, member] : members) {
    if (member.is_marked && member.is_alive && !member.last->is_named_worker())
      roles.trainers.insert(pid);
  }
  if (roles.trainers.empty()) roles.trainers = guess_trainers(members, samples.back(), span);

  const bool has_named_workers = std::ranges::any_of(
      members, [](const auto& entry) { return entry.second.last->is_named_worker(); });
  for (const auto& [pid, member] : members) {
    const pid_t owner =
        ancestor(members, pid, [&](pid_t other) { return roles.trainers.contains(other); });
    if (owner == 0 || roles.trainers.contains(pid) || member.last->is_helper) continue;
    // Other frameworks' workers are copies of the trainer that are at work.
    const bool is_copy = !has_named_workers && member.last->is_copy &&
                         (member.demand > span / 50 || 2 * member.blocked > member.looks);
    if (member.last->is_named_worker() || is_copy) roles.workers[pid] = owner;
  }
  return roles;
}

}  // namespace inspan
