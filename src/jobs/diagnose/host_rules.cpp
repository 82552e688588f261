#include <cmath>

#include <fmt/format.h>

#include "base/text.h"
#include "jobs/diagnose/rules.h"

namespace inspan {
namespace {

std::size_t whole(double value) {
  return static_cast<std::size_t>(std::max(std::round(value), 0.0));
}

std::size_t worker_count(const TrainerActivity& trainer) {
  return std::max<std::size_t>(whole(trainer.loader.workers), 1);
}

// The trainers that `holds` for, the one that sleeps most first.
template <typename Predicate>
std::vector<const TrainerActivity*> starved(const Activity& activity, Predicate holds) {
  std::vector<const TrainerActivity*> found;
  for (const auto& trainer : activity.trainers) {
    if (!activity.keeps_gpus_fed(trainer) && holds(trainer)) found.push_back(&trainer);
  }
  std::ranges::stable_sort(found, {}, &TrainerActivity::busy);
  return found;
}

std::string aside(const Activity& activity, const std::vector<const TrainerActivity*>& affected) {
  std::string text;
  const auto gpus = activity.gpus_of(*affected.front());
  if (!gpus.empty() && gpus.front()->busy) text += "; " + describe_load(*gpus.front());
  if (affected.size() > 1)
    text +=
        fmt::format("; {} of {} ranks are like this", affected.size(), activity.trainers.size());
  return text;
}

// The share of a worker's time in which it has work, but waits for something outside.
double blocked_share(const TrainerActivity& trainer) {
  const LoaderActivity& loader = trainer.loader;
  const Counts<Wait>& waits = loader.waits.kinds;
  double share = waits.share(Wait::storage, Wait::timer, Wait::network);
  // PyTorch's workers poll for their next batch, while others read a pipe.
  if (loader.is_pytorch) share += waits.share(Wait::pipe, Wait::other);
  // If both sides poll, the trainer waits for a batch, so the workers poll a socket.
  const bool wants_data = trainer.phases.empty() ? trainer.waits.kinds.share(Wait::poll) > 0.8
                                                 : trainer.phases.share(Phase::loading) > 0.5;
  if (loader.is_pytorch && wants_data && trainer.asleep() > 0.5) share += waits.share(Wait::poll);
  // With no peer to wait for, a trainer that sleeps beside sleeping workers waits for them.
  if (loader.is_pytorch && !trainer.has_peers && trainer.asleep() > 0.5)
    share += waits.share(Wait::hidden);
  return (1 - loader.busy) * share;
}

bool is_saturated(const TrainerActivity& trainer, Strictness strictness) {
  // What workers wait for is known only from a few looks, so a starved trainer needs less proof.
  const double enough = trainer.asleep() >= 0.75 && !trainer.has_peers ? 0.55 : 0.75;
  return trainer.loader.workers > 0 && strictness.at_least(trainer.asleep(), 0.2) &&
         strictness.at_least(trainer.loader.busy + blocked_share(trainer), enough);
}

// The share of the main thread's time in which it waits for data that its own process reads.
double own_reading_share(const TrainerActivity& trainer) {
  if (trainer.loader.workers > 0) return 0;
  const bool loads = trainer.phases.share(Phase::loading) > 0.5;
  // Gloo's threads read too, but from peers.
  const bool is_served = trainer.served >= 0.3 && trainer.busiest_other < 0.5 && !trainer.has_peers;
  const double on_threads = is_served ? trainer.waits.kinds.share(Wait::lock) : 0;
  return trainer.asleep() * (loads ? 1 : trainer.waits.kinds.share(Wait::storage) + on_threads);
}

std::string storage_advice(const Waits& waits, const TrainerActivity& trainer) {
  const std::string more =
      trainer.loader.workers > 0
          ? fmt::format("raise num_workers above {}, since waiting workers need no core",
                        worker_count(trainer))
          : "set num_workers, so that reading overlaps with training";
  if (waits.storage_is_remote) {
    return "the data is on a network file system: copy it to a local disk, or pack small files "
           "into large shards; or " +
           more;
  }
  return "move the data to a faster disk or into memory, or pack small files into large shards; "
         "or " +
         more;
}

// Text scripts load Pillow too, hence the "if".
std::string faster_loader(const TrainerActivity& trainer) {
  const bool is_native = trainer.loader.is_threads && trainer.loader.workers > 0;
  if (is_native || !trainer.has_image_library) return "";
  return "; if the samples are image files, inspan.ImageLoader loads them on a fraction of the CPU "
         "time";
}

}  // namespace

std::string mostly_at(const TrainerActivity& trainer) {
  if (trainer.lines.empty()) return "";
  const std::string line = trainer.lines.commonest();
  return fmt::format(", {} at {}", trainer.lines.share(line) >= 0.5 ? "mostly" : "most often",
                     line);
}

std::string main_thread_of(const TrainerActivity& trainer, const Activity& activity) {
  return activity.trainers.size() > 1 ? "the main thread of " + trainer.name : "the main thread";
}

std::optional<Finding> loader_cpu(const Activity& activity, Strictness strictness) {
  const auto affected = starved(activity, [&](const TrainerActivity& trainer) {
    return is_saturated(trainer, strictness) &&
           strictness.at_least(trainer.loader.busy, blocked_share(trainer));
  });
  if (affected.empty()) return std::nullopt;
  const TrainerActivity& trainer = *affected.front();
  const std::size_t workers = worker_count(trainer);
  Finding finding{
      .kind = "loader-cpu",
      .evidence = fmt::format("{} sleeps {} of the time, while its {} {} {} busy{}",
                              main_thread_of(trainer, activity), percent(trainer.asleep()),
                              count_of(workers, "loader worker"), workers == 1 ? "is" : "are",
                              percent(trainer.loader.busy), aside(activity, affected))};
  const std::size_t allowed = whole(activity.free_cores / static_cast<double>(affected.size()));
  if (allowed == 0) {
    finding.advice = fmt::format(
        "the {} that it may use leave{} room for no more workers: make a sample cheaper (resize or "
        "tokenize "
        "ahead of time, cache, augment on the GPU), or get more cores",
        count_of(whole(activity.cores), "core"), whole(activity.cores) == 1 ? "s" : "");
    if (const double spare = trainer.demand - trainer.busy;
        spare >= 0.5 && trainer.loader.is_pytorch) {
      finding.advice += fmt::format(
          "; its other threads take {:.1f} cores, which OMP_NUM_THREADS=1 would free", spare);
    }
    finding.advice += faster_loader(trainer);
    return finding;
  }
  const double needed =
      std::ceil(static_cast<double>(workers) * trainer.asleep() / std::max(trainer.busy, 0.01));
  finding.advice =
      fmt::format("the free cores allow {}{}: raise {} from {} to {}",
                  count_of(allowed, "more worker"), affected.size() > 1 ? " a rank" : "",
                  trainer.loader.is_pytorch ? "num_workers" : "their number", workers,
                  workers + std::min(allowed, whole(needed))) +
      faster_loader(trainer);
  return finding;
}

std::optional<Finding> loader_io(const Activity& activity, Strictness strictness) {
  const auto affected = starved(activity, [&](const TrainerActivity& trainer) {
    const double blocked = blocked_share(trainer);
    return (is_saturated(trainer, strictness) && blocked > 0 &&
            strictness.at_least(blocked, trainer.loader.busy)) ||
           strictness.at_least(own_reading_share(trainer), 0.4);
  });
  if (affected.empty()) return std::nullopt;
  const TrainerActivity& trainer = *affected.front();
  const bool has_workers = trainer.loader.workers > 0;
  const Waits& waits = has_workers ? trainer.loader.waits : trainer.waits;
  std::string evidence = main_thread_of(trainer, activity);
  if (has_workers) {
    const std::size_t workers = worker_count(trainer);
    evidence += fmt::format(" sleeps {} of the time, while its {} wait{} for data {} of the time",
                            percent(trainer.asleep()), count_of(workers, "loader worker"),
                            workers == 1 ? "s" : "", percent(blocked_share(trainer)));
  } else {
    evidence += fmt::format(" has no loader workers, and waits for data {} of the time{}",
                            percent(own_reading_share(trainer)), mostly_at(trainer));
  }
  evidence +=
      "; " + (waits.storage.empty() ? "its files cannot be seen" : waits.storage.commonest());
  if (waits.storage_is_remote) evidence += ", a network file system";
  return Finding{.kind = "loader-io",
                 .evidence = evidence + aside(activity, affected),
                 .advice = storage_advice(waits, trainer)};
}

std::optional<Finding> oversubscribed(const Activity& activity, Strictness strictness) {
  const double queued = activity.demand - activity.cpu;
  const double others = std::max(activity.cores - activity.free_cores - activity.cpu, 0.0);
  // A little waiting does no harm while the GPUs are fed.
  const bool is_fed =
      !activity.gpus.empty() && std::ranges::all_of(activity.gpus, &GpuActivity::is_fed);
  if (!strictness.at_least(queued, std::max(0.5, (is_fed ? 2 : 0.45) * activity.cpu)) ||
      !strictness.at_least(activity.demand + others, 1.4 * activity.cores)) {
    return std::nullopt;
  }
  const std::size_t cores = std::max<std::size_t>(whole(activity.cores), 1);
  std::string evidence =
      fmt::format("{} to run on {}, and wait{} {:.1f} s for each second of running",
                  count_of(whole(activity.demand), "thread") +
                      (whole(activity.demand) == 1 ? " wants" : " want"),
                  count_of(cores, "core"), whole(activity.demand) == 1 ? "s" : "",
                  queued / std::max(activity.cpu, 0.01));
  if (others >= 0.5)
    evidence += fmt::format("; other processes take {:.1f} of those cores", others);

  double loading = 0;
  double widest = 0;
  for (const auto& trainer : activity.trainers) {
    loading += std::min(trainer.loader.demand, trainer.loader.workers);
    widest = std::max(
        {widest, trainer.demand, trainer.loader.demand / std::max(trainer.loader.workers, 1.0)});
  }
  const double share = (activity.cores - others - loading) /
                       static_cast<double>(std::max<std::size_t>(activity.trainers.size(), 1));
  const std::size_t threads = std::max<std::size_t>(whole(share - 0.25), 1);
  std::string advice = fmt::format("set OMP_NUM_THREADS={}", threads);
  if (widest >= static_cast<double>(threads) + 0.3) {
    advice += ", and remove any larger torch.set_num_threads";
  } else {
    advice = fmt::format("keep OMP_NUM_THREADS={}, and run fewer {} at once", threads,
                         others >= 0.5 ? "jobs" : "loader workers or ranks");
  }
  if (std::cmp_less(cores, activity.machine_cores)) {
    advice += fmt::format(
        "; or let it use more of this machine's {} cores (see taskset, mpirun --bind-to none, "
        "--cpus-per-task or the container's limit)",
        activity.machine_cores);
  }
  return Finding{.kind = "oversubscribed", .evidence = evidence, .advice = advice};
}

std::optional<Finding> host_bound(const Activity& activity, Strictness strictness) {
  const auto affected = starved(activity, [&](const TrainerActivity& trainer) {
    const auto gpus = activity.gpus_of(trainer);
    const bool loads_itself = trainer.loader.workers == 0 &&
                              strictness.at_least(trainer.phases.share(Phase::loading), 0.55);
    const bool idles = !gpus.empty() && std::ranges::all_of(gpus, [&](const GpuActivity* gpu) {
      return gpu->busy && strictness.at_most(*gpu->busy, 0.7);
    });
    const bool is_busy =
        strictness.at_least(trainer.busy, 0.8) ||
        (trainer.loader.workers == 0 && strictness.at_least(trainer.busiest_other, 0.9));
    return is_busy && (idles || (gpus.empty() && loads_itself));
  });
  if (affected.empty()) return std::nullopt;
  const TrainerActivity& trainer = *affected.back();
  Finding finding{.kind = "host-bound"};
  finding.evidence = trainer.busy >= 0.8 * strictness.height
                         ? fmt::format("{} is {} busy{}", main_thread_of(trainer, activity),
                                       percent(trainer.busy), mostly_at(trainer))
                         : fmt::format("{} waits for another thread, which is {} busy",
                                       main_thread_of(trainer, activity),
                                       percent(std::min(trainer.busiest_other, 1.0)));
  const double loading = trainer.phases.share(Phase::loading);
  const std::string add_workers =
      fmt::format("set num_workers={}",
                  std::clamp<std::size_t>(
                      whole(activity.free_cores / static_cast<double>(affected.size())), 1, 8));
  if (trainer.loader.workers == 0 && loading >= 0.3) {
    finding.evidence += fmt::format(
        "; it has no loader workers, and loads data itself {} of the time", percent(loading));
    finding.advice =
        add_workers + ", so that loading overlaps with training" + faster_loader(trainer);
  } else if (trainer.busy < 0.8 * strictness.height) {
    finding.advice = "if that thread loads the data, share its work out among processes";
  } else {
    finding.advice =
        "give each kernel more work (a larger batch, torch.compile, CUDA graphs), and keep syncs "
        "such as "
        ".item(), .cpu() and printing a tensor out of the step";
    if (trainer.loader.workers == 0 && trainer.phases.empty()) {
      finding.evidence += ", and has no loader workers";
      finding.advice = "if it loads its own data, " + add_workers + "; else " + finding.advice;
    }
  }
  finding.evidence += aside(activity, affected);
  return finding;
}

}  // namespace inspan
