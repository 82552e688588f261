#include "jobs/inspect/overview.h"

#include <unistd.h>

#include <algorithm>

#include "base/secrets.h"
#include "jobs/inspect/subject.h"
#include "jobs/job/health_report.h"
#include "jobs/job/job_index.h"
#include "machine/lease/queue_order.h"
#include "machine/os/background.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

using Jobs = std::map<pid_t, ListedJob>;

ListedJob& enlist(Jobs& jobs, pid_t pid, uid_t owner, const std::string& command, WallTime since) {
  if (!jobs.contains(pid))
    jobs[pid] = {
        .pid = pid, .user = user_name(owner), .command = command, .age = WallClock::now() - since};
  return jobs[pid];
}

void add_leases_and_queue(const Overview& overview, std::span<const LeaseRecord> leases,
                          Jobs& jobs) {
  for (const auto& lease : leases)
    enlist(jobs, lease.pid, lease.owner, lease.command, lease.since).share = lease.share;
  if (!overview.status) return;
  for (const auto& device : overview.status->devices) {
    const int index = device.state.device.index;
    for (const LeaseRecord* lease : device.state.leases()) {
      // The lease may be newer than the list.
      if (!jobs.contains(lease->pid)) continue;
      auto& devices = jobs[lease->pid].devices;
      if (std::ranges::count(devices, index) == 0) devices.push_back(index);
    }
  }
  for (std::size_t place = 0; const auto& ticket : overview.status->queue) {
    ListedJob& job = enlist(jobs, ticket.pid, ticket.owner, ticket.command, ticket.since);
    job.ticket = ticket;
    job.place = ++place;
  }
}

}  // namespace

std::string brief_command(const ProcessDetails& process) {
  auto words = process.command;
  if (!words.empty()) words.front() = Path(words.front()).filename();
  return shell_line_without_passwords(words);
}

// Thousands of waiting jobs are read less often than the rest.
void OverviewReader::read_lists() {
  if (Clock::now() < next_listing_) return;
  const auto cpu_before = thread_cpu_time();
  own_jobs_ = jobs_under_way(jobs_folder_);
  std::erase_if(own_jobs_, [](const JobRecord& job) { return !job.alive; });
  queue_ = read_whole_queue(folder_);
  const auto cost = thread_cpu_time() - cpu_before;
  next_listing_ = Clock::now() + (cost > 10ms ? std::min<Clock::duration>(50 * cost, 10s) : 0s);
}

std::vector<ListedProcess> OverviewReader::read_processes(const Status& status) {
  auto before = std::exchange(processes_, {});
  const auto refresh = [&](pid_t pid) {
    const auto stat = read_process_stat(pid);
    if (!stat) return;
    const Instant now = Clock::now();
    if (before.contains(pid) && before[pid].stat.start_ticks == stat->start_ticks) {
      KnownProcess& known = processes_[pid] = std::move(before[pid]);
      known.details.resident = stat->resident;
      // The kernel counts in ticks, which are too coarse for a short interval.
      if (now - known.seen < 500ms) return;
      known.details.cpu_percent =
          100 * ((stat->cpu_time - known.stat.cpu_time) / (now - known.seen));
      known.stat = *stat;
      known.seen = now;
    } else if (const auto details = read_process_details(pid)) {
      processes_[pid] = {*stat, now, *details, whole_job_of(pid), ancestors_of(pid)};
    }
  };
  std::vector<ListedProcess> listed;
  for (const auto& [state, sensors, idle_since] : status.devices) {
    for (const auto& process : state.occupancy.processes.value_or(std::vector<GpuProcess>())) {
      if (!processes_.contains(process.pid)) refresh(process.pid);
      listed.push_back({state.device.index, process});
      if (processes_.contains(process.pid)) listed.back().details = processes_[process.pid].details;
    }
  }
  return listed;
}

void OverviewReader::add_outsiders(std::span<const ListedProcess> processes, Jobs& jobs) const {
  for (const auto& [gpu, on_gpu, details] : processes) {
    if (!on_gpu.computes || !details) continue;
    const KnownProcess& known = processes_.at(on_gpu.pid);
    const auto is_launcher = [&](pid_t pid) {
      return jobs.contains(pid) && !jobs.at(pid).is_outside;
    };
    if (std::ranges::any_of(known.ancestors, is_launcher)) continue;
    // One rank may have started the others, as under Lightning.
    const auto first =
        std::ranges::find_if(known.ancestors, [&](pid_t pid) { return processes_.contains(pid); });
    const KnownProcess& leader = first == known.ancestors.end() ? known : processes_.at(*first);
    ListedJob& job = jobs[leader.root];
    if (job.pid == 0) {
      job = {.pid = leader.root,
             .user = details->user,
             .command = brief_command(leader.details),
             .age = age_of(leader.stat),
             .is_outside = true};
    }
    if (std::ranges::count(job.devices, gpu) == 0) job.devices.push_back(gpu);
  }
}

Diagnosis OverviewReader::diagnose(const ListedJob& job, const GpuScene& scene,
                                   std::map<pid_t, Tree>& old_trees) {
  std::vector<std::pair<std::string, Diagnosis>> parts;
  for (const pid_t root : job.is_outside ? std::vector{job.pid} : keepers_of(job.pid)) {
    if (auto report = job.is_outside ? std::nullopt : read_health_report(root)) {
      parts.emplace_back(report->trial, std::move(report->diagnosis));
      continue;
    }
    const std::size_t watched = std::max(old_trees.size() + trees_.size(), std::size_t{1});
    if (old_trees.contains(root)) trees_.insert(old_trees.extract(root));
    if (!trees_.contains(root)) trees_.emplace(root, Tree{.watch = TreeWatch(root)});
    Tree& tree = trees_.at(root);
    if (Clock::now() >= tree.next_look) {
      const auto cpu_before = thread_cpu_time();
      tree.watch.look(scene);
      tree.diagnosis = tree.watch.diagnose();
      // All of them together get what one keeper spends.
      const auto cost = (thread_cpu_time() - cpu_before) * static_cast<std::int64_t>(watched);
      tree.next_look = Clock::now() + pause_after_look(Clock::now() - tree.start, cost);
    }
    parts.emplace_back("", tree.diagnosis);
  }
  // A search always has a trial that has only just started.
  const auto is_early = [](const auto& part) { return part.second.summary.empty(); };
  if (!std::ranges::all_of(parts, is_early)) std::erase_if(parts, is_early);
  Diagnosis diagnosis = combine(parts);
  if (parts.empty()) diagnosis.doubt("none of its processes can be seen just now");
  return diagnosis;
}

Overview OverviewReader::look(GpuScene scene) {
  Overview overview;
  read_lists();
  scene.leases = live_leases(folder_);
  if (scene.readings) {
    overview.status = read_status(*scene.readings, folder_, queue_);
    overview.processes = read_processes(*overview.status);
  }
  Jobs jobs;
  for (auto record : own_jobs_) {
    ListedJob& job = enlist(jobs, record.pid, geteuid(), record.command, record.started);
    job.devices = record.devices;
    job.devices.erase(std::ranges::unique(job.devices).begin(), job.devices.end());
    job.record = std::move(record);
  }
  add_leases_and_queue(overview, scene.leases, jobs);
  add_outsiders(overview.processes, jobs);

  auto old_trees = std::exchange(trees_, {});
  for (auto& [pid, job] : jobs) {
    if (!job.is_waiting()) job.diagnosis = diagnose(job, scene, old_trees);
    std::ranges::sort(job.devices);
    overview.jobs.push_back(std::move(job));
  }
  std::ranges::stable_sort(overview.jobs, {}, [](const ListedJob& job) {
    return std::tuple(job.is_waiting(), job.is_waiting() && job.ticket ? job.place : SIZE_MAX,
                      !job.record, job.record ? job.record->id : 0, job.is_outside);
  });
  constexpr std::size_t most_waiting = 100;
  const std::size_t waiting = std::ranges::count_if(overview.jobs, &ListedJob::is_waiting);
  overview.unlisted = waiting - std::min(waiting, most_waiting);
  overview.jobs.resize(overview.jobs.size() - overview.unlisted);
  return overview;
}

}  // namespace inspan
