#include "ui/cli/run_fit.h"

#include <fmt/ranges.h>
#include <fmt/std.h>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/detach.h"
#include "machine/os/host.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

std::optional<std::size_t> rank_count(const RunFlags& flags, const Pool& pool) {
  if (!flags.nproc) return std::nullopt;
  if (*flags.nproc == "cpu") return pool.machine().core_count();
  if (is_one_of(*flags.nproc, "gpu auto")) return std::max<std::size_t>(pool.devices().size(), 1);
  const auto count = parse_integer(*flags.nproc).value_or(0);
  if (count >= 1 && count <= 1024) return count;
  throw UsageError("--nproc-per-node must be from 1 to 1024, gpu, cpu or auto (got \"{}\")",
                   *flags.nproc);
}

// Where neither -g nor another launcher says.
std::size_t default_device_count(const Pool& pool, std::optional<std::size_t> ranks) {
  const std::size_t all = std::max<std::size_t>(pool.devices().size(), 1);
  if (!ranks) return pool.is_nested() ? all : 1;
  // People debug with more ranks than they have cores.
  return pool.machine().kind() == DeviceKind::cpu ? std::min(*ranks, all) : *ranks;
}

// torchrun also takes each option from a variable, which is how Kubeflow passes them.
void warn_of_option_variables(const Environment& environment) {
  std::vector<std::string> names;
  for (const auto& [name, value] : environment) {
    if (name.starts_with("PET_")) names.push_back(name);
  }
  if (names.empty()) return;
  print_warning(fmt::format("inspan does not read torchrun's {}; pass options such as --nnodes",
                            join(names, ", ")));
}

Interpreter interpreter_of(const RunFlags& flags) {
  if (flags.module) return Interpreter::python_module;
  return flags.no_python ? Interpreter::none : Interpreter::by_name;
}

JobOptions describe_job(const RunFlags& flags, const std::vector<std::string>& command,
                        const Pool& pool, Fd& leadership) {
  JobOptions options =
      flags.launch.job_options(command, pool, interpreter_of(flags), /*is_trial=*/false);
  options.ranks = rank_count(flags, pool);
  options.run_id = flags.run_id;
  // The log of a detached job is the only copy of its output.
  options.rotate_logs = !flags.launch.detach;
  if (options.single) {
    if (options.ranks > 1 || flags.cluster.nnodes.value_or("1") != "1") {
      throw UsageError(
          "--nproc-per-node and --nnodes do not go with --single, or with a command that starts "
          "its own ranks");
    }
    return options;
  }
  warn_of_option_variables(options.environment);
  options.cluster = plan_cluster(flags.cluster, options.environment, [&](const Cluster& cluster) {
    if (is_this_host(cluster.address)) leadership = try_lead_rendezvous(cluster.port);
    return static_cast<bool>(leadership);
  });
  if (options.cluster.nodes > 1 && options.limits.restarts > 0) {
    throw UsageError(
        "restarts across nodes are not supported; drop --max-restarts, or set it to 0");
  }
  return options;
}

std::optional<LauncherPlan> launcher_in(const RunOrder& order) {
  const Environment environment = current_environment();
  return read_launcher(
      resolve_command(order.command, environment, interpreter_of(order.flags)).arguments,
      environment);
}

RunOutline outline_of(RunFitter& fitter, RunOrder order, const std::string& where) {
  try {
    resolve_command(order.command, current_environment(), interpreter_of(order.flags));
  } catch (const Error& error) {
    if (!order.flags.job.waits_for_others()) throw;
    print_warning(
        fmt::format("{}{}\nunless a job before it makes that, it will fail", where, error.what()));
    order.command = {"/bin/sh"};
  }
  return fitter.fit(order).outline;
}

}  // namespace

const Pool& RunFitter::pool_for(const RunOrder& order) {
  const auto launcher = launcher_in(order);
  const PoolOptions options = order.flags.launch.pool_options(launcher);
  const std::string key = fmt::format("{} {} {} {} {} {}", options.cpu, options.indices,
                                      options.min_memory, options.share, options.needs_numbers,
                                      options.launcher_gpus.value_or(Restriction()).visible);
  if (!pools_.contains(key)) pools_.emplace(key, order.flags.launch.pool(launcher));
  return pools_.at(key);
}

FittedRun RunFitter::fit(const RunOrder& order) {
  const RunFlags& flags = order.flags;
  FittedRun run{.pool = pool_for(order)};
  auto& [pool, options, request, leadership, outline] = run;
  options = describe_job(flags, order.command, pool, leadership);
  const std::size_t count = flags.launch.device_count(launcher_in(order), pool)
                                .value_or(default_device_count(pool, options.ranks));
  if (options.ranks > count) pool.need_sharing("--nproc-per-node " + flags.nproc.value_or(""));
  request = flags.launch.request(count, {});
  request.command = order.shown;
  const std::size_t ranks = options.single ? 1 : options.ranks.value_or(count);
  outline = {.wish = wish_for(pool, request),
             .lease_folder = pool.folder(),
             .first_rank = options.cluster.node * ranks,
             .ranks = ranks,
             .notice = cpu_notice(pool, flags.launch).value_or("")};
  return run;
}

std::vector<RunOutline> outline_runs(std::span<const RunOrder> orders,
                                     const std::function<std::string(std::size_t)>& where) {
  const std::string answer = in_child_process([&] {
    RunFitter fitter;
    Json all = Json::array();
    for (std::size_t i = 0; i < orders.size(); ++i) {
      try {
        const RunOutline outline = outline_of(fitter, orders[i], where(i));
        all.push_back({to_text(outline.wish), outline.lease_folder, outline.first_rank,
                       outline.ranks, outline.notice});
      } catch (const Error& error) {
        if (where(i).empty()) throw;
        throw UsageError("{}{}", where(i), error.what());
      }
    }
    // Unlike JSON, this carries any path.
    std::string bytes;
    Json::to_msgpack(all, bytes);
    return bytes;
  });
  std::vector<RunOutline> outlines;
  for (const Json& each : Json::from_msgpack(answer)) {
    outlines.push_back({.wish = parse_ticket({.text = each[0]}).value_or(Ticket()),
                        .lease_folder = each[1].get<std::string>(),
                        .first_rank = each[2],
                        .ranks = each[3],
                        .notice = each[4]});
  }
  return outlines;
}

}  // namespace inspan
