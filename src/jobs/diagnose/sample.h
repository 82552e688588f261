#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jobs/diagnose/stack.h"
#include "machine/device/device.h"
#include "machine/os/wait.h"

// One look at a job. Times and counts cover the interval since the look before.
namespace inspan {

struct ProcessReading {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  std::optional<int> rank;
  Seconds age{};
  Seconds lifetime_cpu{};
  bool is_helper = false;       // Inspan's own, or one that a library starts for itself
  bool is_copy = false;         // of its parent, by a fork or by Python's multiprocessing
  bool is_fork_server = false;  // or a child of one
  bool has_peers = false;       // it runs the threads of Gloo, NCCL or MPI

  // "Demand" is time spent running or waiting for a core, so it does not depend on other load.
  Seconds cpu{};
  Seconds demand{};
  Seconds main_demand{};     // with the threads that run a backward pass for it
  Seconds busiest_demand{};  // of any one other thread
  Seconds loader_demand{};   // of the threads that are named as a loader's
  int loader_threads = 0;
  std::uint64_t main_turns = 0;

  Wait wait = Wait::none;   // of the main thread, at this moment
  bool was_active = false;  // it started or reaped a child, or its main thread moved on or did I/O
  bool is_served = false;   // another of its threads read, and the main one woke
  bool is_private = false;  // another user's, so its reads and writes cannot be seen
  bool loads_code = false;  // it imported a module or mapped a library
  bool has_image_library = false;  // Pillow, torchvision or OpenCV is loaded
  Bytes memory = 0;                // without the page cache
  std::vector<Frame> stack;        // empty unless it is Python; a Timeline keeps only what follows
  bool has_new_stack = false;      // in any frame; `was_active` goes by the user's own line
  bool waits_for_child = false;    // in Python's subprocess module
  Phase phase = Phase::unknown;
  std::string line;
  std::string storage;  // what it has open for reading, while it waits
  bool storage_is_remote = false;

  bool is_named_worker() const { return name == "pt_data_worker"; }
};

// Whose lease a GPU is under.
enum class LeasedBy : std::uint8_t { none, own, other };

struct GpuReading {
  int index = 0;
  LeasedBy leased_by = LeasedBy::none;
  Occupancy occupancy;
  Sensors sensors;
  bool is_shared = false;  // with another job, so its load says little about this one
  Bytes share = 0;         // that the job has leased of its memory; 0 for all of it
};

struct Sample {
  Seconds time{};
  Seconds elapsed{};                      // zero for the first
  std::vector<ProcessReading> processes;  // parents first
  bool has_queue_times = true;

  double cores = 1;  // that it may use
  int machine_cores = 1;
  Seconds idle{};  // summed over those that it may use
  std::optional<Bytes> memory_left;

  std::vector<GpuReading> gpus;  // those that it leases or computes on, with only its own processes
  bool has_lease = false;
  std::string gpu_problem;  // why `gpus` may be incomplete
};

}  // namespace inspan
