#include "jobs/diagnose/diagnose.h"

#include <cmath>

#include "jobs/diagnose/timeline.h"
#include "support.h"

namespace inspan {
namespace {

constexpr Seconds step = 200ms;

ProcessReading process(pid_t pid, double busy, Wait wait = Wait::none) {
  return {.pid = pid,
          .parent = 1,
          .name = "python",
          .age = 1h,
          .lifetime_cpu = 1min,
          .cpu = busy * step,
          .demand = busy * step,
          .main_demand = busy * step,
          .wait = wait,
          .was_active = busy > 0,
          .memory = gibibyte};
}

ProcessReading worker(pid_t pid, double busy, Wait wait = Wait::none) {
  ProcessReading reading = process(pid, busy, wait);
  reading.parent = 10;
  reading.name = "pt_data_worker";
  return reading;
}

ProcessReading rank(int number, double busy, Wait wait = Wait::none) {
  ProcessReading reading = process(10 + number, busy, wait);
  reading.rank = number;
  reading.has_peers = true;
  return reading;
}

GpuReading gpu(int index, unsigned utilization, unsigned watts, pid_t user = 10,
               Bytes memory = 9 * gibibyte) {
  return {.index = index,
          .leased_by = LeasedBy::own,
          .occupancy = {.memory_used = memory,
                        .memory_total = 40 * gibibyte,
                        .processes = {{{user, memory, true}}}},
          .sensors = {
              .utilization_percent = utilization, .power_watts = watts, .power_limit_watts = 400}};
}

// A machine with 16 cores, on which `fill` puts a job. It gets the time in seconds.
Sample sample_at(double time, const std::function<void(Sample&, double)>& fill) {
  Sample sample{.time = Seconds(time),
                .elapsed = step,
                .cores = 16,
                .machine_cores = 16,
                .idle = 16 * step,
                .memory_left = 100 * gibibyte};
  fill(sample, time);
  for (const auto& reading : sample.processes) sample.idle -= reading.cpu;
  return sample;
}

Diagnosis watch(int seconds, const std::function<void(Sample&, double)>& fill) {
  std::vector<Sample> samples;
  for (int i = 1; i <= 5 * seconds; ++i) samples.push_back(sample_at(i * step.count(), fill));
  return diagnose(samples, samples.size());
}

Diagnosis steady(const std::vector<ProcessReading>& processes,
                 const std::vector<GpuReading>& gpus = {}) {
  return watch(6, [&](Sample& sample, double) {
    sample.processes = processes;
    sample.gpus = gpus;
  });
}

Diagnosis with_memory(int seconds, const std::function<double(double)>& megabytes) {
  return watch(seconds, [&](Sample& sample, double time) {
    sample.processes = {process(10, 1)};
    sample.processes[0].memory += static_cast<Bytes>(megabytes(time) * mebibyte);
  });
}

Words kinds(const Diagnosis& diagnosis) {
  Words found;
  for (const auto& finding : diagnosis.findings) found.push_back(finding.kind);
  return found;
}

std::string text(const Diagnosis& diagnosis) {
  return dump_json(to_json(diagnosis));
}

TEST(Loader, WorkersThatKeepUpAreHealthyWhateverTheTrainerWaitsFor) {
  EXPECT_EQ(steady({process(10, 0.96), worker(20, 0.16, Wait::poll)}).health(), "healthy");
  EXPECT_EQ(
      steady({rank(0, 0.4, Wait::lock), rank(1, 0.4, Wait::lock), worker(20, 0.1, Wait::poll)})
          .health(),
      "healthy");
  EXPECT_EQ(steady({process(10, 0.3, Wait::poll), worker(20, 1)}, {gpu(0, 95, 350)}).health(),
            "healthy");
}

TEST(Loader, TheAdviceTakesNoMoreWorkersThanAreNeededOrHaveACore) {
  const auto with_cores = [](double cores) {
    return text(watch(6, [&](Sample& sample, double) {
      sample.processes = {process(10, 0.25, Wait::poll), worker(20, 1), worker(21, 1)};
      sample.cores = cores;
    }));
  };
  EXPECT_THAT(with_cores(16), HasSubstr("allow 14 more workers: raise num_workers from 2 to 8"));
  EXPECT_THAT(with_cores(4), HasSubstr("allow 2 more workers: raise num_workers from 2 to 4"));
  EXPECT_THAT(with_cores(2), HasSubstr("no more workers"));
}

TEST(Loader, WorkersThatWaitForNfsNameItsMount) {
  ProcessReading reader = worker(20, 0.06, Wait::storage);
  reader.storage = "files on /data (nfs4 from files:/export)";
  reader.storage_is_remote = true;
  const Diagnosis found = steady({process(10, 0.26, Wait::poll), reader}, {gpu(0, 0, 60)});
  EXPECT_THAT(kinds(found), ElementsAre("loader-io"));
  EXPECT_THAT(text(found), HasSubstr("/data (nfs4 from files:/export), a network file system"));
}

TEST(Loader, AnotherUsersSleepingWorkersAreFoundToo) {
  EXPECT_EQ(steady({process(10, 0.26, Wait::hidden), worker(20, 0.06, Wait::hidden)}).health(),
            "loader-io");
}

TEST(Loader, ThreadsCountAsWorkers) {
  ProcessReading trainer = process(10, 0.3, Wait::lock);
  trainer.loader_threads = 4;
  trainer.loader_demand = 4 * step;
  EXPECT_THAT(text(steady({trainer}, {gpu(0, 30, 150)})),
              HasSubstr("4 loader workers are 100% busy"));
}

TEST(Oversubscribed, TheThreadsToSetAreARanksShareOfTheCores) {
  auto ranks = std::vector{rank(0, 1), rank(1, 1), rank(2, 1), rank(3, 1)};
  for (auto& reading : ranks) {
    reading.cpu = 4 * step;
    reading.demand = 16 * step;
  }
  EXPECT_THAT(text(steady(ranks)), HasSubstr("set OMP_NUM_THREADS=4,"));
}

TEST(HostBound, NeedsBothABusyThreadAndAnIdleGpu) {
  EXPECT_THAT(kinds(steady({process(10, 1)}, {gpu(0, 30, 120)})), ElementsAre("host-bound"));
  EXPECT_THAT(kinds(steady({process(10, 1)}, {gpu(0, 90, 320)})), IsEmpty());
  EXPECT_EQ(steady({process(10, 0.4, Wait::timer)}, {gpu(0, 30, 120)}).health(), "unknown");
}

TEST(Progress, ARankThatHangsEarlyInAShortWatchIsNotMerelyLate) {
  const Diagnosis diagnosis = watch(5, [](Sample& sample, double time) {
    const double busy = time < 1.1 ? 1 : 0;
    sample.processes = {rank(0, busy, Wait::lock), rank(1, busy, Wait::timer)};
  });
  EXPECT_EQ(diagnosis.health(), "stalled");
  EXPECT_GT(diagnosis.wants, 0s);
}

TEST(Memory, ASlowRiseIsALeakOnlyOnceItHasLasted) {
  const auto slow = [](double time) { return 1.4 * time; };
  EXPECT_EQ(with_memory(4, slow).health(), "unknown");
  EXPECT_THAT(text(with_memory(30, slow)), testing::ContainsRegex("1\\.[34]. MB/s for 30s"));
  EXPECT_THAT(text(with_memory(4, [](double time) { return 290 * time; })),
              HasSubstr("the 100.0G left run out in 5m"));
}

TEST(Memory, ALeakThatRestsNowAndThenIsStillOne) {
  // The megabytes of a job with total += loss, every 2 s.
  constexpr std::array levels{0, 6, 8, 9, 9, 11, 13, 14, 15, 15, 20, 20, 20, 20};
  const auto fitful = [&](double time) { return 1.0 * levels.at(static_cast<int>(time / 2)); };
  EXPECT_EQ(with_memory(26, fitful).health(), "memory-growth");
  EXPECT_GT(with_memory(5, fitful).wants, 0s);
}

TEST(Memory, WarmingUpOneJumpAndASawtoothAreNoLeak) {
  EXPECT_EQ(with_memory(30, [](double time) { return 200 * std::min(time, 12.0); }).health(),
            "healthy");
  EXPECT_EQ(with_memory(30, [](double time) { return time > 15 ? 4000.0 : 0.0; }).health(),
            "healthy");
  EXPECT_EQ(with_memory(70, [](double time) { return 50 * std::fmod(time, 40); }).health(),
            "healthy");
}

TEST(Memory, AnAllocatorThatWarmsUpIsNoLeakAtAnyMoment) {
  for (const auto& [rate, seconds] : {std::pair(10.0, 20.0), {17.0, 15.5}, {3.0, 20.0}}) {
    for (int watched = 3; watched <= 70; ++watched) {
      const auto warming = [slope = rate, end = seconds](double time) {
        return slope * std::min(time, end);
      };
      EXPECT_THAT(kinds(with_memory(watched, warming)), IsEmpty()) << rate << " for " << watched;
    }
  }
}

TEST(Memory, ARiseNeverHidesAStarvedLoader) {
  const auto starved = [](int seconds, double rate) {
    return kinds(watch(seconds, [&](Sample& sample, double time) {
      sample.processes = {process(10, 0.26, Wait::poll), worker(20, 0.06, Wait::timer)};
      sample.processes[0].memory += static_cast<Bytes>(rate * time * mebibyte);
    }));
  };
  EXPECT_THAT(starved(8, 35), ElementsAre("loader-io"));
  EXPECT_THAT(starved(30, 35), ElementsAre("loader-io", "memory-growth"));
  EXPECT_THAT(starved(70, 35), ElementsAre("memory-growth", "loader-io"));
}

TEST(Memory, AHeapThatHasSettledIsNoLeakButOneThatGoesOnRisingIs) {
  // The megabytes of a ResNet's training on CPUs, every 10 s.
  constexpr std::array levels{0, 190, 290, 385, 400, 420, 440, 440, 490, 490, 490, 490, 495};
  const auto settling = [&](double time) { return 1.0 * levels.at(static_cast<int>(time / 10)); };
  EXPECT_EQ(with_memory(120, settling).health(), "healthy");
  EXPECT_EQ(with_memory(120, [&](double time) { return settling(time) + (2 * time); }).health(),
            "memory-growth");
}

TEST(Memory, StepsAndAYoungJobsRiseAskForALongerWatch) {
  EXPECT_GT(with_memory(5, [](double time) { return 100 * std::floor(time / 3); }).wants, 0s);
  const Diagnosis young = watch(5, [](Sample& sample, double time) {
    sample.processes = {process(10, 1)};
    sample.processes[0].age = Seconds(time);
    sample.processes[0].memory += static_cast<Bytes>(100 * time * mebibyte);
  });
  EXPECT_EQ(young.health(), "memory-growth");
  EXPECT_GT(young.wants, 0s);
}

TEST(IdleGpu, ComesFirstForANotebookAndAloneForAStrayContext) {
  EXPECT_THAT(kinds(steady({process(10, 0, Wait::poll)}, {gpu(0, 0, 60)})),
              ElementsAre("idle-gpu", "stalled"));
  EXPECT_THAT(kinds(steady({process(10, 0, Wait::lock)}, {gpu(0, 0, 60)})),
              ElementsAre("stalled", "idle-gpu"));
  EXPECT_THAT(kinds(steady({process(10, 1)}, {gpu(0, 0, 60, 10, 414 * mebibyte), gpu(1, 95, 350)})),
              ElementsAre("idle-gpu"));
}

TEST(Memory, AGpuThatFillsUpComesBeforeASlowdown) {
  const Diagnosis found = watch(10, [](Sample& sample, double time) {
    sample.processes = {process(10, 1)};
    sample.gpus = {gpu(0, 30, 120, 10, static_cast<Bytes>((9000 + (100 * time)) * mebibyte))};
  });
  EXPECT_THAT(kinds(found), ElementsAre("memory-growth", "host-bound"));
  EXPECT_THAT(text(found), HasSubstr("the memory of GPU 0"));
}

TEST(Progress, APauseIsNoStallUntilItHasLasted) {
  const auto quiet_after = [](int seconds, double start) {
    return watch(seconds,
                 [=](Sample& sample, double time) {
                   sample.processes = {process(10, time < start ? 1 : 0, Wait::lock)};
                 })
        .health();
  };
  EXPECT_EQ(quiet_after(6, 0), "stalled");
  EXPECT_EQ(quiet_after(20, 16), "unknown");
  EXPECT_EQ(quiet_after(30, 16), "stalled");
}

TEST(Progress, RanksThatAllSpinAreStalledUnlessTheyAlsoRead) {
  auto ranks = std::vector{rank(0, 1), rank(1, 1)};
  const std::vector gpus{gpu(0, 100, 80), gpu(1, 100, 85, 11)};
  EXPECT_EQ(steady(ranks, gpus).health(), "unknown");
  ranks[0].was_active = ranks[1].was_active = false;
  EXPECT_THAT(kinds(steady(ranks, gpus)), ElementsAre("stalled"));
  EXPECT_EQ(steady(ranks, {gpu(0, 100, 380), gpu(1, 100, 380, 11)}).health(), "healthy");
}

TEST(Progress, SpinningIsToldByMemoryTrafficOnSmallAndLargeCards) {
  const auto health = [](unsigned watts, unsigned limit, unsigned traffic, int count) {
    std::vector<ProcessReading> ranks;
    std::vector<GpuReading> gpus;
    for (int i = 0; i < count; ++i) {
      ranks.emplace_back(count == 1 ? process(10, 1) : rank(i, 1)).was_active = false;
      Sensors& sensors = gpus.emplace_back(gpu(i, 100, watts, 10 + i)).sensors;
      sensors.power_limit_watts = limit;
      sensors.memory_traffic_percent = traffic;
    }
    return steady(ranks, gpus).health();
  };
  for (const int count : {1, 2}) {
    EXPECT_EQ(health(42, 70, 0, count), "stalled") << "a hung T4";
    EXPECT_EQ(health(42, 70, 35, count), "healthy");
    EXPECT_EQ(health(120, 700, 0, count), "stalled") << "a hung H100";
    EXPECT_EQ(health(160, 700, 6, count), "healthy") << "a small model on it";
    EXPECT_EQ(health(600, 700, 1, count), "healthy") << "matrices that fit its cache";
  }
}

TEST(Straggler, IsTheRankWhoseGpuLooksLeastBusyOrReallyWorks) {
  const std::vector ranks{rank(0, 1), rank(1, 1), rank(2, 1)};
  for (const auto& late : {gpu(2, 40, 150, 12), gpu(2, 100, 380, 12)}) {
    const Diagnosis found = steady(ranks, {gpu(0, 100, 90), gpu(1, 100, 90, 11), late});
    EXPECT_EQ(found.health(), "straggler");
    EXPECT_THAT(text(found), HasSubstr("wait for rank 2"));
  }
  EXPECT_THAT(kinds(steady(ranks, {gpu(0, 100, 155), gpu(1, 100, 155, 11), gpu(2, 100, 165, 12)})),
              IsEmpty());
}

TEST(Straggler, ARankThatEvaluatesForAWhileIsNone) {
  const Diagnosis found = watch(9, [](Sample& sample, double time) {
    sample.processes = {rank(0, 1), time < 4.5 ? rank(1, 0, Wait::lock) : rank(1, 1)};
  });
  EXPECT_EQ(found.health(), "healthy");
  EXPECT_THAT(text(found), HasSubstr("only in a part of the time (straggler)"));
}

TEST(Start, ImportsAreNoFaultAndWhatFollowsThemIsJudged) {
  const auto importing_until = [](double end) {
    return watch(8, [=](Sample& sample, double time) {
      sample.processes = {process(10, 1)};
      sample.processes[0].age = Seconds(time);
      sample.processes[0].loads_code = time < end;
      sample.processes[0].memory += static_cast<Bytes>(std::min(time, end) * 100 * mebibyte);
      sample.gpus = {time < end ? gpu(0, 0, 60) : gpu(0, 95, 350)};
    });
  };
  EXPECT_THAT(importing_until(8).notes, ElementsAre("it is still starting"));
  EXPECT_EQ(importing_until(4).health(), "healthy");
}

TEST(Timeline, FindsASlowLeakOverHoursAndWhatTheJobDoesNow) {
  Timeline timeline;
  for (int second = 0; second < 7200; second += 5) {
    timeline.add(sample_at(second, [](Sample& sample, double time) {
      sample.processes = {process(10, 1)};
      sample.processes[0].memory += static_cast<Bytes>(0.08 * time * mebibyte);
      sample.gpus = {gpu(0, time < 7000 ? 95 : 30, 300)};
    }));
  }
  EXPECT_THAT(kinds(timeline.diagnose()), ElementsAre("host-bound", "memory-growth"));
}

RC_GTEST_PROP(Diagnose, AnySamplesGiveRealNumbersAndAReasonForAnyDoubt, ()) {
  const auto share = [] { return *rc::gen::element(0.0, 0.02, 0.5, 1.0); };
  const auto wait = [] { return static_cast<Wait>(*rc::gen::inRange(0, 10)); };
  std::vector<Sample> samples;
  for (int i = *rc::gen::inRange(0, 16); i > 0; --i) {
    samples.push_back(sample_at(4 - (i * step.count()), [&](Sample& sample, double) {
      sample.processes = {rank(0, share(), wait()), worker(20, share(), wait()),
                          rank(1, share(), wait())};
      sample.processes.resize(*rc::gen::inRange(0, 4));
      sample.gpus = {gpu(0, *rc::gen::element(0, 100), 80), GpuReading{.index = 1}};
      sample.gpus.resize(*rc::gen::inRange(0, 3));
    }));
  }
  const Diagnosis found = diagnose(samples, samples.size());
  RC_ASSERT(found.is_sure || !found.notes.empty());
  for (const char* word : {"nan", "inf%", "inf "})
    RC_ASSERT(text(found).find(word) == std::string::npos);
}

}  // namespace
}  // namespace inspan
