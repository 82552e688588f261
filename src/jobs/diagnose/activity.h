#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jobs/diagnose/roles.h"
#include "jobs/diagnose/sample.h"

// What a job did on average over some samples. Shares run from 0 to 1.
namespace inspan {

// How often each value was seen.
template <typename Value>
class Counts {
 public:
  void add(const Value& value) {
    ++counts_[value];
    ++total_;
  }
  bool empty() const { return total_ == 0; }
  template <typename... Values>
  double share(const Values&... values) const {
    return empty() ? 0 : static_cast<double>((count(values) + ...)) / total_;
  }
  Value commonest() const {
    const auto most = std::ranges::max_element(counts_, {}, &std::pair<const Value, int>::second);
    return empty() ? Value() : most->first;
  }

 private:
  int count(const Value& value) const { return counts_.contains(value) ? counts_.at(value) : 0; }

  std::map<Value, int> counts_;
  int total_ = 0;
};

// Where some threads waited, and for what.
struct Waits {
  Counts<Wait> kinds;  // of the looks that found them asleep
  Counts<std::string> storage;
  bool storage_is_remote = false;
};

struct LoaderActivity {
  double workers = 0;  // processes or threads, on average
  double busy = 0;     // the share of one worker
  double demand = 0;   // in cores, of them all
  bool is_pytorch = false;
  bool is_threads = false;  // as Inspan's, DALI's and TensorFlow's are
  Waits waits;
};

struct TrainerActivity {
  pid_t pid = 0;
  std::string name;  // "rank 1" or "process 4242"
  bool has_peers = false;
  bool has_image_library = false;
  double busy = 0;  // the main thread
  double busiest_other = 0;
  double served = 0;  // the share of looks at which other threads had read for it
  double demand = 0;  // in cores, of all its threads
  Waits waits;
  Counts<Phase> phases;  // of the looks that had a stack
  Counts<std::string> lines;
  LoaderActivity loader;

  double asleep() const { return 1 - busy; }
};

struct GpuActivity {
  int index = 0;
  LeasedBy leased_by = LeasedBy::none;
  std::vector<pid_t> users;
  std::optional<double> busy;
  double peak_busy = 0;
  std::optional<double> power;  // of its limit
  double spinning = 0;          // the share of looks that found it so
  std::optional<Bytes> memory;  // that the job holds now
  Counts<Throttle> throttles;
  Sensors last;
  std::string problem;
  bool is_shared = false;
  Bytes share = 0;

  bool is_used_by(pid_t pid) const { return std::ranges::count(users, pid) > 0; }
  // Busy with this job's work, and not merely spinning.
  bool is_fed() const { return busy >= 0.8 && spinning < 0.5 && !is_shared; }
};

struct Activity {
  Seconds span{};
  std::vector<TrainerActivity> trainers;
  std::vector<GpuActivity> gpus;
  bool has_lease = false;
  // In cores, of the whole job.
  double cpu = 0;
  double demand = 0;
  double cores = 1;
  double free_cores = 0;
  int machine_cores = 1;

  // The GPUs that it computes on. Where the driver names no process, all of the job's.
  std::vector<const GpuActivity*> gpus_of(const TrainerActivity& trainer) const;
  bool keeps_gpus_fed(const TrainerActivity& trainer) const;
};

// A kernel that waits for a peer shows as full utilisation, but moves no memory and draws little
// power.
bool is_spinning(const Sensors& sensors);
double most_watts_while_spinning(const Sensors& sensors);
// What the job holds on a GPU.
std::optional<Bytes> memory_held(const GpuReading& gpu);

// `samples` is not empty.
Activity summarise(std::span<const Sample> samples, const Roles& roles);

}  // namespace inspan
