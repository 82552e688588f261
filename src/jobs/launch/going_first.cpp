#include "jobs/launch/going_first.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/numbers.h"
#include "machine/lease/queue_order.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

constexpr const char* rank_file = "first";

void call_launcher(const JobRecord& job, Rank rank) {
  const Path file = job.folder / rank_file;
  replace_file(file, std::to_string(rank), Durability::cached);
  const bool reached = signal_process(job.pid, job.start_ticks, SIGURG);
  const Instant deadline = Clock::now() + 5s;
  while (reached && access(file.c_str(), F_OK) == 0 && Clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
  if (unlink(file.c_str()) == 0 && read_job(job.folder.parent_path(), job.id).state == "waiting")
    throw Error("{} does not answer; is it suspended, or in another container?", job.label());
}

}  // namespace

void move_to_front(std::span<const JobRecord> jobs, const LeaseFolder& folder) {
  auto queue = read_whole_queue(folder);
  std::erase_if(queue, [](const Ticket& ticket) { return ticket.owner != geteuid(); });
  for (const JobRecord& job : jobs) {
    const auto ticket = std::ranges::find(queue, job.pid, &Ticket::pid);
    if (job.alive && job.is_held)
      throw Error("{} waits for other jobs to end, and has no place in the queue yet", job.label());
    if (!job.alive || ticket == queue.end())
      throw Error("{} {}, and has no place in this machine's queue", job.label(), job.fate());
    if (!ticket->rank) throw Error("{} is of an earlier release, which cannot move", job.label());
  }
  Rank lowest = rank_now();
  for (const Ticket& ticket : queue) lowest = std::min(lowest, ticket.rank.value_or(lowest));
  for (Rank rank = lowest - jobs.size(); const JobRecord& job : jobs) call_launcher(job, rank++);
}

void answer_call(JobControl& control, const Path& job_folder,
                 const std::function<void(Rank)>& move_to) {
  if (!control.take_call() || job_folder.empty()) return;
  const Path file = job_folder / rank_file;
  if (const auto rank = parse_integer(read_file(file).value_or(""))) move_to(*rank);
  unlink(file.c_str());
}

}  // namespace inspan
