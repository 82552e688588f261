#include "jobs/launch/other_launchers/fit_to_lease.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.h"
#include "machine/device/visibility.h"

namespace inspan {
namespace {

// `visible` is the lease's CUDA_VISIBLE_DEVICES.
void check_stays_inside(const LauncherPlan& plan, const std::string& visible) {
  if (plan.needs_numbers() && visible.starts_with("GPU-")) {
    throw Error(
        "{} names GPUs by number, and while one of this machine's GPUs is unavailable, a number "
        "may mean another GPU than the leased one\n{}",
        plan.gpus ? plan.gpus->source : "the deepspeed launcher",
        plan.kind == LauncherKind::deepspeed
            ? "leave the launcher out: inspan run -g N starts a DeepSpeed script's ranks itself"
            : "leave the list out; inspan status shows which GPU is unavailable");
  }
  if (!plan.gpus || visible.empty()) return;
  if (!std::ranges::includes(parse_device_list(visible), plan.gpus->value)) {
    throw Error("{} names GPUs outside the lease, which is {}\nleave the list out",
                plan.gpus->source, visible);
  }
}

// DeepSpeed's own way to say "the leased GPUs", or as many of them as it was to use.
std::string deepspeed_gpus(const LauncherPlan& plan, const std::string& visible) {
  if (plan.gpus) return fmt::format("--include=localhost:{}", fmt::join(plan.gpus->value, ","));
  auto leased = split(visible, ',');
  if (plan.ranks && plan.ranks->value < leased.size()) leased.resize(plan.ranks->value);
  return fmt::format("--include=localhost:{}", fmt::join(leased, ","));
}

}  // namespace

std::optional<std::size_t> devices_for(const LauncherPlan& plan, const LeaseWish& wish,
                                       const Notify& warn) {
  std::optional<std::size_t> count = wish.count;
  if (plan.gpus && wish.on_gpus) {
    const std::size_t listed = plan.gpus->value.size();
    if (count.value_or(listed) != listed) {
      throw UsageError(
          "{} names {}, but -g is {}\nleave the list out, and choose GPUs with -g and "
          "--devices",
          plan.gpus->source, count_of(listed, "GPU"), count.value_or(0));
    }
    count = listed;
  }
  if (plan.fills_all_cores && wish.on_gpus) {
    warn(fmt::format(
        "mpirun without -np starts a rank on each core; for one on each GPU, add -np {}",
        count.value_or(1)));
  }
  if (!plan.ranks) return count;
  const std::size_t ranks = plan.ranks->value;
  if (!count) return ranks;
  if (ranks == *count || !wish.on_gpus) return count;
  const std::string mismatch = fmt::format("{} starts {}, but the job gets {}", plan.ranks->source,
                                           count_of(ranks, "rank"), count_of(*count, "GPU"));
  const std::string remedy =
      plan.gpus ? fmt::format("make the count agree with {}", plan.gpus->source)
                : fmt::format("pass -g {}, or have the launcher start {}", ranks, *count);
  if (ranks > *count && !wish.may_crowd) {
    throw UsageError("{}\n{}; if ranks are meant to share a GPU, pass --single", mismatch, remedy);
  }
  // A rank may well use several GPUs, so we do not stop.
  if (ranks < *count) warn(fmt::format("{}\nunless a rank uses several, {}", mismatch, remedy));
  return count;
}

void fit_to_lease(const LauncherPlan& plan, bool needs_own_port, Command& command,
                  Environment& environment) {
  const std::string visible = lookup(environment, cuda_visible_devices).value_or("");
  check_stays_inside(plan, visible);
  if (plan.spans_machines) return;

  std::vector<std::string> added;
  std::vector<GivenOption> removed;
  if (plan.kind == LauncherKind::deepspeed && (!plan.replaced.empty() || plan.has_local_hostfile) &&
      !visible.empty()) {
    if (plan.has_local_hostfile) added.emplace_back("--hostfile=/dev/null");
    added.push_back(deepspeed_gpus(plan, visible));
    removed = plan.replaced;
  }
  if (!plan.picks_free_port && (needs_own_port || !plan.has_fixed_port)) {
    const std::string& port = environment.at("INSPAN_PORT");
    if (plan.port_option.empty()) {
      environment["MASTER_PORT"] = port;
      removed = plan.replaced;
    } else {
      // Of two values for one option, the last counts.
      added.push_back(plan.port_option + port);
    }
  }
  auto& words = command.arguments;
  words.insert(words.begin() + plan.options_end, added.begin(), added.end());
  std::ranges::sort(removed, std::greater(), &GivenOption::at);
  for (const GivenOption& option : removed)
    words.erase(words.begin() + option.at, words.begin() + option.at + option.words);
}

}  // namespace inspan
