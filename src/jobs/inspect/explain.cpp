#include "jobs/inspect/explain.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/inspect/subject.h"
#include "jobs/inspect/tree_watch.h"
#include "jobs/job/health_report.h"
#include "machine/device/driver_watch.h"

namespace inspan {
namespace {

constexpr Seconds usual_watch = 5s;
constexpr Seconds longest_watch = 30s;

struct Subject {
  pid_t root = 0;
  TreeWatch watch;
  std::optional<HealthReport> report;
  bool has_ended = false;

  // Unless a short watch would add to it.
  bool has_answer() const {
    if (!report) return false;
    const Diagnosis& known = report->diagnosis;
    // A rank that has just hung looks merely late.
    const bool is_final = !known.findings.empty() && known.health() != "straggler";
    // Trials may never get old, but a job's first few seconds have to be clear to count.
    const bool is_clear = known.is_sure && known.wants == 0s;
    if (!is_final && !is_clear && report->trial.empty() && known.watched < 2 * usual_watch)
      return false;
    return known.watched >= 3s && (is_final || known.wants == 0s || known.wants > 10s);
  }

  Diagnosis diagnose() const {
    Diagnosis diagnosis = watch.diagnose();
    if (has_ended) {
      diagnosis.doubt("it ended while it was being watched");
      diagnosis.wants = 0s;
    }
    if (!report || std::ranges::count(diagnosis.findings, "memory-growth", &Finding::kind) > 0)
      return diagnosis;
    // The keeper has seen more of that.
    std::ranges::copy_if(report->diagnosis.findings, std::back_inserter(diagnosis.findings),
                         [](const Finding& finding) { return finding.kind == "memory-growth"; });
    return diagnosis;
  }
};

// A look takes a core and the GIL from the job for about a millisecond, so four a second is the
// most that it does not feel. Only a very short watch needs more.
Clock::duration interval_for(Seconds duration) {
  const Seconds usual = std::clamp<Seconds>(duration / 40, 250ms, 2s);
  return std::chrono::duration_cast<Clock::duration>(
      std::clamp<Seconds>(duration / 10, 50ms, usual));
}

// Costly looks come further apart, but never so far that the watch has too few for a diagnosis.
Clock::duration longest_pause_in(Seconds duration) {
  const Clock::duration interval = interval_for(duration);
  return std::clamp(std::chrono::duration_cast<Clock::duration>(duration / 9), interval,
                    3 * interval);
}

class Watcher {
 public:
  Watcher(std::vector<Subject*> subjects, const WatchOptions& options)
      : subjects_(std::move(subjects)),
        interval_(interval_for(options.duration.value_or(usual_watch))),
        longest_pause_(longest_pause_in(options.duration.value_or(usual_watch))),
        driver_(false, 2 * interval_) {
    try {
      folder_.emplace(options.lease_folder);
    } catch (const Error& error) {
      options.note(fmt::format("{}, so leases are left out", error.what()));
    }
    driver_.poll(2500ms);
  }

  void watch_for(Seconds duration) {
    const Instant end = Clock::now() + std::chrono::duration_cast<Clock::duration>(duration);
    const auto goes_on = [&] {
      return std::ranges::count(subjects_, false, &Subject::has_ended) > 0;
    };
    if (!std::exchange(has_begun_, true)) look();
    while (goes_on() && Clock::now() < end) {
      // Never a sliver at the end: in one, the answer to our own question would pass for work.
      const Instant next = Clock::now() + pause_;
      rest_until(next + (pause_ / 2) < end ? next : end);
      look();
    }
  }

 private:
  void look() {
    const auto cpu_before = thread_cpu_time();
    GpuScene scene{.readings = driver_.readings(), .problem = driver_.problem()};
    if (folder_) scene.leases = live_leases(*folder_);
    for (Subject* subject : subjects_) {
      subject->has_ended = subject->has_ended || !subject->watch.look(scene);
      if (auto report = is_keeper(subject->root) ? read_health_report(subject->root) : std::nullopt)
        subject->report = std::move(report);
    }
    // Even a job of a thousand threads gets looked at with a few percent of a core.
    pause_ = std::clamp<Clock::duration>(30 * (thread_cpu_time() - cpu_before), interval_,
                                         longest_pause_);
  }

  void rest_until(Instant time) {
    while (Clock::now() < time) {
      PollSet events;
      events.wake_at(time);
      driver_.watch(events);
      events.wait();
      driver_.poll();
    }
  }

  std::vector<Subject*> subjects_;
  Clock::duration interval_;
  Clock::duration longest_pause_;
  Clock::duration pause_{};
  bool has_begun_ = false;
  DriverWatch driver_;
  std::optional<LeaseFolder> folder_;
};

Diagnosis explain(std::span<const pid_t> roots, const WatchOptions& options) {
  std::vector<Subject> subjects;
  for (const pid_t root : roots) {
    subjects.push_back({root, TreeWatch(root, options.duration.value_or(longest_watch) + 1s),
                        read_health_report(root)});
  }
  // The trials of a search are alike, so one that has an answer speaks for those that are too
  // young.
  const bool is_answered = !options.duration && std::ranges::any_of(subjects, &Subject::has_answer);
  const auto result = [&] {
    std::vector<std::pair<std::string, Diagnosis>> parts;
    for (const auto& subject : subjects) {
      const HealthReport report = subject.report.value_or(HealthReport());
      parts.emplace_back(report.trial, is_answered ? report.diagnosis : subject.diagnose());
    }
    return combine(parts);
  };
  if (is_answered) {
    std::erase_if(subjects, std::not_fn(&Subject::has_answer));
    return result();
  }

  std::vector<Subject*> watched;
  for (auto& subject : subjects) watched.push_back(&subject);
  Watcher watcher(watched, options);
  watcher.watch_for(options.duration.value_or(usual_watch));
  Diagnosis diagnosis = result();
  for (Seconds spent = usual_watch; !options.duration && spent < longest_watch;
       spent += usual_watch) {
    if (diagnosis.wants == 0s) break;
    if (spent == usual_watch)
      options.note(fmt::format("no clear answer yet; watching for up to {}",
                               format_duration(longest_watch)));
    watcher.watch_for(usual_watch);
    diagnosis = result();
  }
  return diagnosis;
}

}  // namespace

Diagnosis explain_process(pid_t pid, const WatchOptions& options) {
  const auto process = read_process_stat(pid);
  if (!process) throw Error("there is no process {}, or it is hidden from you", pid);
  if (process->state == 'Z') throw Error("process {} has ended", pid);
  const auto status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const pid_t root = whole_job_of(static_cast<pid_t>(counter_in(status, "Tgid:").value_or(pid)));
  const auto keepers = process->name == "inspan" ? keepers_of(root) : std::vector<pid_t>();
  if (root != pid)
    options.note(fmt::format("process {} is a part of {}, which is watched as a whole", pid, root));
  return explain(keepers.empty() ? std::vector{root} : keepers, options);
}

Diagnosis explain_job(const JobRecord& job, const WatchOptions& options) {
  if (job.state == "remote") throw Error("job {} was started on {}; ask there", job.id, job.host);
  if (!job.alive) throw Error("job {0} has ended; see inspan logs {0}", job.id);
  if (read_process_stat(job.pid).value_or(ProcessStat()).start_ticks != job.start_ticks) {
    throw Error(
        "the launcher of job {} cannot be seen from here; if it runs in another container, ask "
        "there",
        job.id);
  }
  const auto keepers = keepers_of(job.pid);
  if (!keepers.empty()) return explain(keepers, options);
  Diagnosis diagnosis;
  diagnosis.doubt(
      job.is_held
          ? fmt::format("it waits for other jobs to end: {}",
                        shorten(fmt::to_string(fmt::join(job.after, ", ")), 200))
          : "it runs nothing just now; if it waits for devices, inspan status shows who has them");
  return diagnosis;
}

}  // namespace inspan
