#include "jobs/launch/run_job.h"

#include "jobs/launch/job_control.h"
#include "jobs/launch/misuse_watch.h"

namespace inspan {
namespace {

// Absent if we are told to stop first.
std::optional<Lease> wait_for_lease(const Pool& pool, Waiter& waiter, JobControl& control,
                                    const JobObserver& observer) {
  const Instant start = Clock::now();
  for (;;) {
    control.dispatch([](const Order&) {}, [](const std::string&) {});
    if (control.stop_signal() != 0) return std::nullopt;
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
      waiter.keep_waiting(observer.note);
    }
    PollSet events;
    control.watch(events);
    waiter.watch(events);
    events.wait();
  }
}

JobResult see_through(Job& job, const Machine& machine, JobControl& control,
                      const JobObserver& observer) {
  std::set<std::string> warnings_given;
  GpuReader gpus(machine);
  MisuseWatch misuse(job, gpus, warnings_given, observer.warn);
  for (;;) {
    PollSet events;
    control.watch(events);
    job.watch(events);
    gpus.watch(events);
    misuse.watch(events);
    events.wait();
    gpus.poll();
    auto result = job.poll();
    if (job.take_debugger_interrupt()) {
      control.forget_stop();
      observer.note("that Ctrl-C was for the prompt, so the job goes on");
    }
    control.dispatch([&](const Order& order) { job.send(order); }, observer.note);
    if (result) {
      if (result->succeeded()) misuse.job_succeeded();
      return *result;
    }
    // What is left is output that nobody reads.
    if (control.is_killing() && !job.holds_devices()) return {.stop_signal = SIGKILL};
    misuse.look_if_due();
  }
}

}  // namespace

JobEnd run_job(const JobOptions& options, const Pool& pool, Waiter& waiter,
               const JobObserver& observer) {
  JobControl control;
  auto lease = wait_for_lease(pool, waiter, control, observer);
  if (!lease) return {.result = {.stop_signal = control.stop_signal()}};
  observer.leased(*lease);

  Reaper reaper;
  Job job(options, JobClaim(std::move(*lease)), reaper, observer.warn);
  JobResult result = see_through(job, pool.machine(), control, observer);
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
