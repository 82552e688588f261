#include "jobs/diagnose/probe/probe.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/cgroup.h"
#include "machine/os/cores.h"

namespace inspan {
namespace {

bool is_compiler(const std::string& command) {
  return contains(command, "_inductor/compile_worker");
}

bool is_helper(const std::string& name, const std::string& command) {
  return is_one_of(name, "inspan job-keeper") || is_compiler(command) ||
         contains(command, "multiprocessing.resource_tracker");
}

// Goes by the link alone, since the file's server may be what hangs.
bool is_read_as_data(const std::string& link, const std::string& target) {
  for (const std::string_view folder : {"/dev/", "/proc/", "/sys/", "/memfd:"}) {
    if (target.starts_with(folder)) return false;
  }
  struct stat status{};
  return target.starts_with('/') && lstat(link.c_str(), &status) == 0 &&
         (status.st_mode & S_IRUSR) != 0;
}

}  // namespace

Probe::Probe(pid_t root)
    : root_(root), root_start_(read_process_stat(root).value_or(ProcessStat()).start_ticks) {}

Probe::ThreadKind Probe::kind_of_thread(std::string_view name) {
  const std::string lower = lowercase(name);
  const auto has = [&](std::string_view parts) {
    return std::ranges::any_of(split(parts, ' '), [&](auto part) { return contains(lower, part); });
  };
  if (has("pt_autograd")) return ThreadKind::backward;
  if (has("tf_data dali loader")) return ThreadKind::loader;
  return has("gloo nccl pmix inspan-peers") ? ThreadKind::peers : ThreadKind::other;
}

// False if the kernel keeps no times for threads.
bool Probe::read_threads(Process& process, ProcessReading& reading) {
  std::map<pid_t, Thread> threads;
  for (const pid_t id : numbered_entries(fmt::format("/proc/{}/task", reading.pid))) {
    const auto now = read_thread_times(reading.pid, id);
    if (!now) continue;
    Thread& thread = threads[id] = process.threads[id];
    const bool is_main = id == reading.pid;
    // A thread names itself soon after it starts.
    if (thread.looks++ < 2 && !is_main) thread.kind = kind_of_thread(thread_name(reading.pid, id));
    const ThreadTimes before = std::exchange(thread.times, *now);
    const Seconds cpu = std::max(now->running - before.running, Seconds());
    const Seconds demand = cpu + std::max(now->queued - before.queued, Seconds());
    reading.cpu += cpu;
    reading.demand += demand;
    if (is_main) reading.main_turns = now->turns - std::min(now->turns, before.turns);
    if (is_main || thread.kind == ThreadKind::backward) {
      reading.main_demand += demand;
    } else if (thread.kind == ThreadKind::loader) {
      reading.loader_demand += demand;
      ++reading.loader_threads;
    } else if (thread.kind == ThreadKind::peers) {
      reading.has_peers = true;
    } else {
      reading.busiest_demand = std::max(reading.busiest_demand, demand);
    }
  }
  process.threads = std::move(threads);
  return !process.threads.empty();
}

void Probe::read_counters(Process& process, ProcessReading& reading) {
  const auto io_bytes = main_thread_io(reading.pid);
  reading.is_private = !io_bytes;
  reading.was_active = std::exchange(process.io_bytes, io_bytes) != io_bytes;
  const auto read_bytes = bytes_read(reading.pid);
  reading.is_served = std::exchange(process.read_bytes, read_bytes) < read_bytes &&
                      !reading.was_active && reading.main_turns > 0;
  const std::string status = read_file(fmt::format("/proc/{}/status", reading.pid)).value_or("");
  for (const char* key : {"RssAnon:", "RssShmem:", "VmSwap:"}) {
    reading.memory += counter_in(status, key).value_or(0) * kibibyte;
  }
  const auto libraries = counter_in(status, "VmLib:").value_or(0);
  const auto before = std::exchange(process.library_size, libraries);
  reading.loads_code = before > 0 && libraries > before;
  if (libraries != before && !process.has_image_library) {
    const std::string maps = read_file(fmt::format("/proc/{}/maps", reading.pid)).value_or("");
    process.has_image_library =
        std::ranges::any_of(std::array{"/PIL/_imaging", "/torchvision/", "/cv2"},
                            [&](const char* sign) { return contains(maps, sign); });
  }
  reading.has_image_library = process.has_image_library;
}

void Probe::read_storage(Process& process, ProcessReading& reading) {
  if (Clock::now() >= process.mounts_expire) {
    process.mounts = mounts_of(reading.pid);
    process.mounts_expire = Clock::now() + 1min;
  }
  std::optional<Mount> found;
  const auto files = open_files(reading.pid);
  for (const auto& [link, target] : files) {
    if (is_one_of(Path(link).filename().native(), "0 1 2") || !is_read_as_data(link, target))
      continue;
    const auto mount = mount_holding(process.mounts, target);
    if (mount && (!found || !found->is_remote())) found = mount;
  }
  if (found) {
    reading.storage = "files on " + found->describe();
  } else {
    std::error_code hidden;
    const Path folder =
        std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", reading.pid), hidden);
    found = mount_holding(process.mounts, folder.native());
    if (found) reading.storage = "no file seen open; its working folder is on " + found->describe();
  }
  reading.storage_is_remote = found && found->is_remote();
}

ProcessReading Probe::read(Process& process, const ProcessStat& stat, Sample& sample) const {
  ProcessReading reading{.pid = stat.pid,
                         .parent = stat.parent,
                         .name = stat.name,
                         .age = age_of(stat),
                         .lifetime_cpu = stat.cpu_time,
                         .wait = read_wait(stat.pid, stat.state)};
  const ProcessStat before = std::exchange(process.stat, stat);
  // A young process may yet execute another program.
  if (before.name != stat.name || reading.age < 2s) {
    process.rank = rank_in(variables_of(environment_of(stat.pid)));
    process.command = join(command_of(stat.pid), " ");
  }
  const auto parent = processes_.find(stat.parent);
  reading.rank = process.rank;
  reading.is_helper = is_helper(stat.name, process.command);
  reading.is_fork_server = contains(process.command, "multiprocessing.forkserver");
  reading.is_copy = parent != processes_.end() && (parent->second.command == process.command ||
                                                   contains(process.command, "multiprocessing."));
  // A trainer may wait minutes for torch.compile's workers, which is no stall.
  if (is_compiler(process.command)) reading.cpu = stat.cpu_time - before.cpu_time;
  if (reading.is_helper) return reading;

  if (!read_threads(process, reading) && read_process_stat(stat.pid) && stat.cpu_time > 0s) {
    sample.has_queue_times = false;
    reading.cpu = reading.demand = stat.cpu_time - before.cpu_time;
    reading.main_demand = std::min(reading.cpu, sample.elapsed);
  }
  read_counters(process, reading);
  reading.was_active = reading.was_active || reading.is_served || before.pid == 0 ||
                       before.reaped_cpu_time != stat.reaped_cpu_time;
  if (reading.wait == Wait::storage || reading.wait == Wait::timer ||
      (reading.is_served && reading.wait == Wait::lock))
    read_storage(process, reading);
  return reading;
}

void Probe::read_stack(Process& process, ProcessReading& reading,
                       std::optional<Clock::duration> patience) {
  if (reading.is_helper || reading.wait == Wait::stopped) return;
  if (reading.is_named_worker() && !patience) {
    process.stack_reader = {};
    process.last_stack.clear();
    return;
  }
  reading.stack = process.stack_reader.collect_and_ask(reading.pid, patience);
  if (reading.stack.empty()) return;
  reading.phase = phase_of(reading.stack);
  reading.line = line_of(reading.stack);
  reading.waits_for_child = std::ranges::any_of(
      reading.stack, [](const Frame& frame) { return frame.file.ends_with("/subprocess.py"); });
  reading.loads_code = reading.loads_code || reading.phase == Phase::importing;
  const auto before = std::exchange(process.last_stack, reading.stack);
  if (before.empty()) return;
  reading.has_new_stack = before != reading.stack;
  reading.was_active = reading.was_active || line_of(before) != reading.line ||
                       before.front().call != reading.stack.front().call;
}

void Probe::read_machine(Sample& sample) {
  // Launchers may pin each rank, so what counts is where the busy processes may run.
  const ProcessReading& busiest =
      *std::ranges::max_element(sample.processes, {}, &ProcessReading::demand);
  std::set<int> cores;
  for (const auto& process : sample.processes) {
    if (process.demand < busiest.demand / 10) continue;
    for (const int core : allowed_cores(process.pid)) cores.insert(core);
  }
  const auto before = std::exchange(idle_, parse_idle_times(read_file("/proc/stat").value_or("")));
  for (const auto& [core, idle] : before) {
    if (cores.contains(core) && idle_.contains(core)) sample.idle += idle_[core] - idle;
  }
  sample.machine_cores = static_cast<int>(idle_.size());
  const std::string groups = read_file(fmt::format("/proc/{}/cgroup", busiest.pid)).value_or("");
  sample.cores = std::max(static_cast<double>(cores.size()), 1.0);
  sample.cores = std::min(sample.cores, cgroup_quota(groups, cgroup_mount).value_or(sample.cores));
  if (const auto left = counter_in(read_file("/proc/meminfo").value_or(""), "MemAvailable:")) {
    sample.memory_left =
        std::min(*left * kibibyte, cgroup_memory_left(groups, cgroup_mount).value_or(UINT64_MAX));
  }
}

Sample Probe::look(const std::map<pid_t, int>& ranks, std::optional<Clock::duration> patience) {
  const Instant now = Clock::now();
  Sample sample{.time = now - start_, .elapsed = now - last_look_.value_or(now)};
  last_look_ = now;
  const auto root = read_process_stat(root_);
  if (!root || root->start_ticks != root_start_) return sample;

  std::vector<pid_t> tree = descendants_of(root_);
  tree.insert(tree.begin(), root_);
  auto known = std::exchange(processes_, {});
  std::map<pid_t, int> rank_of = ranks;
  for (const pid_t pid : tree) {
    const auto stat = read_process_stat(pid);
    if (!stat || stat->state == 'Z') continue;
    Process& process = processes_[pid];
    if (known.contains(pid) && known[pid].stat.start_ticks == stat->start_ticks)
      process = std::move(known[pid]);
    ProcessReading& reading = sample.processes.emplace_back(read(process, *stat, sample));
    read_stack(process, reading, patience);
    if (rank_of.contains(stat->parent)) rank_of.emplace(pid, rank_of[stat->parent]);
    if (rank_of.contains(pid)) reading.rank = rank_of[pid];
  }
  if (!sample.processes.empty()) read_machine(sample);
  return sample;
}

}  // namespace inspan
