#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/diagnose/probe/stack_reader.h"
#include "jobs/diagnose/sample.h"
#include "machine/os/mounts.h"
#include "machine/os/proc.h"
#include "machine/os/threads.h"

namespace inspan {

// Samples a process and its descendants from /proc. A look can block, if one of them is stuck on a
// dead mount.
class Probe {
 public:
  explicit Probe(pid_t root);

  // `ranks` maps process ids to ranks, where the caller knows them. Has no processes once the root
  // has ended, and never any GPUs. With `patience` it also gets the stacks of loader workers, and
  // of processes whose C code has held the GIL for that long.
  Sample look(const std::map<pid_t, int>& ranks = {}, std::optional<Clock::duration> patience = {});

 private:
  enum class ThreadKind : std::uint8_t { other, backward, loader, peers };
  struct Thread {
    ThreadTimes times;
    ThreadKind kind = ThreadKind::other;
    int looks = 0;
  };
  struct Process {
    ProcessStat stat;
    std::map<pid_t, Thread> threads;
    std::optional<std::uint64_t> io_bytes;
    std::uint64_t read_bytes = 0;
    std::uint64_t library_size = 0;
    bool has_image_library = false;
    std::optional<int> rank;
    std::string command;
    StackReader stack_reader;
    std::vector<Frame> last_stack;
    std::vector<Mount> mounts;
    Instant mounts_expire;
  };

  static ThreadKind kind_of_thread(std::string_view name);
  static bool read_threads(Process& process, ProcessReading& reading);
  static void read_counters(Process& process, ProcessReading& reading);
  static void read_storage(Process& process, ProcessReading& reading);
  static void read_stack(Process& process, ProcessReading& reading,
                         std::optional<Clock::duration> patience);
  ProcessReading read(Process& process, const ProcessStat& stat, Sample& sample) const;
  void read_machine(Sample& sample);

  pid_t root_;
  std::uint64_t root_start_ = 0;
  Instant start_ = Clock::now();
  std::optional<Instant> last_look_;
  std::map<pid_t, Process> processes_;
  std::map<int, Seconds> idle_;
};

}  // namespace inspan
