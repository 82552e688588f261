#include "jobs/launch/misuse_watch.h"

#include <algorithm>

#include "base/text.h"
#include "jobs/diagnose/misuse.h"
#include "machine/os/proc.h"
#include "machine/os/tcp.h"

namespace inspan {
namespace {

constexpr auto shortest_pause = 250ms;
constexpr const char* meeting = "meeting";

bool has_loaded_horovod(pid_t process) {
  return contains(read_file(fmt::format("/proc/{}/maps", process)).value_or(""), "/horovod/");
}

// The processes of each rank.
std::vector<std::vector<pid_t>> ranks_of(pid_t keeper) {
  std::vector<std::vector<pid_t>> ranks;
  for (const pid_t rank : children_of(keeper))
    ranks.emplace_back(descendants_of(rank)).push_back(rank);
  return ranks;
}

}  // namespace

MisuseWatch::MisuseWatch(const Job& job, std::set<std::string>& given, Notify warn)
    : job_(job),
      given_(given),
      warn_(std::move(warn)),
      start_(Clock::now()),
      next_look_(start_ + shortest_pause) {
  if (is_meeting_in_doubt()) notice_.emplace(job.rendezvous().cluster.port);
}

bool MisuseWatch::is_meeting_in_doubt() const {
  return job_.rendezvous().ranks > 1 && job_.rendezvous().cluster.nodes == 1 &&
         !given_.contains(meeting);
}

void MisuseWatch::watch(PollSet& events) const {
  events.wake_at(next_look_);
}

void MisuseWatch::look_if_due() {
  const Instant now = Clock::now();
  const auto age = now - start_;
  const Instant next = now + std::clamp<Clock::duration>(age / 10, shortest_pause, 30s);
  if (now < next_look_) return;
  next_look_ = job_.holds_devices() && is_meeting_in_doubt() ? next : never;
  if (next_look_ != never) look_for_meeting(age > 5min);
}

void MisuseWatch::job_succeeded() {
  look_for_meeting(true);
}

void MisuseWatch::look_for_meeting(bool last_chance) {
  if (!is_meeting_in_doubt()) return;
  // Gloo and NCCL both connect over TCP, however the script has them find each other.
  const auto ranks = job_.holds_devices() ? ranks_of(job_.keeper()) : decltype(ranks_of(0))();
  const auto contact = tcp_contact(job_.rendezvous().cluster.port, ranks);
  if ((notice_ && notice_->has_come()) || contact.value_or(Contact::made) == Contact::made) {
    given_.insert(meeting);
    return;
  }
  has_horovod_ =
      has_horovod_ || (!ranks.empty() && std::ranges::any_of(ranks[0], has_loaded_horovod));
  // hvd.init() starts MPI, which listens even in a world of one.
  if (has_horovod_ && contact == Contact::listening)
    horovod_started_ = std::min(horovod_started_, Clock::now());
  if (!last_chance && Clock::now() - 5s < horovod_started_) return;
  const std::size_t count = job_.rendezvous().ranks;
  const std::string remedy =
      has_horovod_ ? fmt::format(
                         "Horovod does not read torchrun's variables, so each rank is a world of "
                         "one; put \"horovodrun -np {} python\" before the script",
                         count)
                   : fmt::format(
                         "for one process that sees all the devices, pass --single; a script for "
                         "MPI or Horovod needs mpirun -np {} before it",
                         count);
  warn_once(meeting,
            fmt::format("the {0} ranks never met, so the command seems to run {0} times over\n{1}",
                        count, remedy));
}

void MisuseWatch::look_at_gpus(std::span<const GpuReading> gpus, std::span<const pid_t> processes) {
  GpuUse sample{.ranks = job_.rendezvous().ranks};
  for (const auto& gpu : gpus) {
    if (gpu.leased_by == LeasedBy::own) sample.leased_gpus.insert(gpu.index);
    for (const auto& process : gpu.occupancy.processes.value_or(std::vector<GpuProcess>())) {
      if (!process.computes || std::ranges::count(processes, process.pid) == 0) continue;
      sample.used_gpus.insert(gpu.index);
      ++sample.computing_processes;
    }
  }
  warn_once("outside", check_inside_lease(sample));
  warn_once("spread", check_spread_over_gpus(sample));
}

void MisuseWatch::warn_once(const std::string& kind, const std::optional<std::string>& warning) {
  if (warning && given_.insert(kind).second) warn_(*warning);
}

}  // namespace inspan
