#include "jobs/launch/run_job.h"

#include <malloc.h>

#include "jobs/launch/going_first.h"
#include "jobs/launch/job_watch.h"

namespace inspan {
namespace {

// Null if we are told to stop first.
std::shared_ptr<Lease> wait_for_lease(const Pool& pool, Waiter& waiter, const QueuedJob& queued) {
  const JobObserver& observer = queued.observer;
  const Instant start = queued.place.has_joined() ? queued.place.joined_at() : Clock::now();
  while (sleep_in_line(queued)) {
    if (waiter.is_worth_retrying()) {
      if (auto lease = waiter.try_acquire()) {
        if (waiter.has_said_why()) {
          observer.note(fmt::format("leased {} {} after {}", noun_for(pool.machine().kind()),
                                    index_list(lease->devices()),
                                    format_duration(Clock::now() - start)));
        }
        return lease;
      }
      observer.waiting();
      if (queued.place.is_asleep()) continue;
      waiter.keep_waiting(observer.note);
    }
    PollSet events;
    queued.control.watch(events);
    waiter.watch(events);
    events.wait();
  }
  return nullptr;
}

JobResult see_through(Job& job, const JobOptions& options, const Machine& machine,
                      LeaseUpkeep& upkeep, const QueuedJob& queued) {
  JobControl& control = queued.control;
  const JobObserver& observer = queued.observer;
  std::set<std::string> warnings_given;
  GpuReader gpus(machine);
  JobWatch watch(job, options, gpus, warnings_given, observer.warn);
  for (;;) {
    PollSet events;
    control.watch(events);
    job.watch(events);
    gpus.watch(events);
    watch.watch(events);
    upkeep.watch(events);
    events.wait();
    upkeep.poll();
    gpus.poll();
    auto result = job.poll();
    if (job.take_debugger_interrupt()) {
      control.forget_stop();
      observer.note("that Ctrl-C was for the prompt, so the job goes on");
    }
    control.dispatch([&](const Order& order) { job.send(order); }, observer.note);
    answer_call(control, queued.folder, [](Rank) {});
    if (result) {
      watch.job_ended(*result);
      return *result;
    }
    // What is left is output that nobody reads.
    if (control.is_killing() && !job.holds_devices()) return {.stop_signal = SIGKILL};
    watch.look_if_due();
  }
}

}  // namespace

bool sleep_in_line(const QueuedJob& queued) {
  const auto& [place, control, observer, max_wait, folder] = queued;
  for (bool has_said = false;; place.poll()) {
    control.dispatch([](const Order&) {}, [](const std::string&) {});
    if (control.stop_signal() != 0) return false;
    answer_call(control, folder, [&](Rank rank) { place.move_to(rank); });
    if (!place.is_asleep()) return true;
    const auto what = [&] {
      const Ticket& ticket = place.ticket();
      return fmt::format("waiting for {}, behind others of your jobs",
                         describe(ticket.demand, noun_for(kind_of(ticket))));
    };
    if (!std::exchange(has_said, true)) {
      observer.note(what());
      observer.waiting();
      // Thousands may sleep like this.
      malloc_trim(0);
    }
    const Instant deadline = max_wait ? place.joined_at() + *max_wait : never;
    if (max_wait && Clock::now() >= deadline)
      throw Error("gave up after --max-wait {} of {}", format_duration(*max_wait), what());
    PollSet events;
    control.watch(events);
    place.watch(events);
    events.wake_at(deadline);
    events.wait();
  }
}

JobEnd run_job(const JobOptions& options, const Pool& pool, const LeaseRequest& request,
               const QueuedJob& queued) {
  const JobControl& control = queued.control;
  Waiter waiter(pool, request, queued.place);
  auto lease = wait_for_lease(pool, waiter, queued);
  if (!lease) return {.result = {.stop_signal = control.stop_signal()}};
  queued.observer.leased(*lease);

  Reaper reaper;
  Job job(options, JobClaim(std::move(lease)), reaper, queued.observer.warn);
  JobResult result = see_through(job, options, pool.machine(), waiter.upkeep(), queued);
  // A rank that got the same Ctrl-C as we did may have ended before its keeper heard of it.
  const bool interrupted =
      result.stop_signal != 0 ||
      (!result.failures.empty() &&
       result.failures.front().status.shell_code() == 128 + control.stop_signal());
  if (interrupted && control.stop_signal() != 0)
    result = {.stop_signal = control.stop_signal(), .usage = result.usage};
  return {.result = result, .rendezvous = job.rendezvous()};
}

}  // namespace inspan
