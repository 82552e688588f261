#include "ui/cli/run.h"

#include "base/numbers.h"
#include "base/text.h"
#include "jobs/launch/launcher.h"
#include "jobs/launch/run_job.h"
#include "jobs/launch/snapshot.h"
#include "jobs/launch/summary.h"
#include "machine/os/git.h"
#include "machine/os/host.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

constexpr const char* torchrun_group = "TORCHRUN'S OPTIONS, AND SEVERAL MACHINES";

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

int report(const JobEnd& end, const JobOptions& options, Launcher& launcher) {
  const JobResult& result = end.result;
  if (const auto usage = result.usage.describe("the job")) launcher.say("inspan", *usage);
  if (result.succeeded()) return 0;
  if (result.error.empty() && result.failures.empty())
    return launcher.stopped_by(result.stop_signal);
  std::string message = summarise(result, end.rendezvous, options.command);
  if (const auto id = launcher.id();
      id && (result.error.empty() || result.error_status == limit_status)) {
    message += fmt::format("\nlog: inspan logs {}", *id);
    if (end.rendezvous.ranks > 1 && result.error.empty()) {
      message += fmt::format(" --rank {}", first_cause(result.failures).rank);
    }
  }
  launcher.say("error", message);
  if (result.error.empty()) return first_cause(result.failures).status.shell_code();
  return result.error_status != 0 ? result.error_status : own_failure;
}

}  // namespace

int launch(const RunFlags& flags, const std::vector<std::string>& command) {
  Launcher launcher(flags.launch.detach, {.result = print_result, .message = print_message});
  const Environment environment = current_environment();
  const auto own_launcher = read_launcher(
      resolve_command(command, environment, interpreter_of(flags)).arguments, environment);
  Pool pool = flags.launch.pool(own_launcher);
  const std::string commit = checked_out_commit();
  std::optional<Snapshot> snapshot;
  std::vector<std::string> words = command;
  if (flags.launch.snapshot) {
    snapshot.emplace();
    for (auto& word : words) word = snapshot->translate(word);
    snapshot->enter();
  }
  Fd leadership;
  JobOptions options = describe_job(flags, words, pool, leadership);
  const std::size_t count = flags.launch.device_count(own_launcher, pool)
                                .value_or(default_device_count(pool, options.ranks));
  if (options.ranks > count) pool.need_sharing("--nproc-per-node " + flags.nproc.value_or(""));
  const LeaseRequest request = flags.launch.request(count, command);
  Waiter waiter(pool, request);
  const std::size_t ranks = options.single ? 1 : options.ranks.value_or(request.demand.count);
  launcher.register_job({.kind = "run",
                         .command = request.command,
                         .git_commit = commit,
                         .first_rank = options.cluster.node * ranks,
                         .ranks = ranks},
                        options);
  if (const auto notice = cpu_notice(pool, flags.launch.cpu)) launcher.say("inspan", *notice);
  if (snapshot) launcher.say("inspan", snapshot->describe());
  if (const auto leak = snapshot ? snapshot->way_out(words) : std::nullopt)
    launcher.say("warning", *leak);

  const JobObserver observer{
      .note = [&](const std::string& text) { launcher.say("inspan", text); },
      .warn = [&](const std::string& text) { launcher.say("warning", text); },
      // With --max-wait 0, whoever detaches wants to hear whether it got the devices.
      .waiting =
          [&] {
            if (request.max_wait != 0s) launcher.ready();
          },
      .leased =
          [&](const Lease& lease) {
            launcher.set_devices(indices_of(lease.devices()));
            launcher.ready();
          }};
  return launcher.run_and_record(own_failure, [&] {
    return report(run_job(options, pool, waiter, observer), options, launcher);
  });
}

void RunFlags::add_to(CLI::App& parser) {
  launch.add_to(parser);
  const auto option = [&](const char* name, auto& target, const char* value, const char* help) {
    parser.add_option(name, target, help)->option_text(value)->group(torchrun_group);
  };
  option("--nproc-per-node", nproc, "N", "Ranks on this node; also the devices, without -g");
  option("--nnodes", cluster.nnodes, "N", "How many nodes run this command");
  option("--node-rank", cluster.node_rank, "R", "Which of them this one is, from 0");
  option("--master-addr", cluster.master_addr, "HOST", "The address of node 0");
  option("--master-port", cluster.master_port, "PORT",
         "Its port (default: a free one; 29500 on several nodes)");
  option("--rdzv-endpoint", cluster.rdzv_endpoint, "HOST:PORT", "Both in one");
  option("--rdzv-backend", cluster.rdzv_backend, "NAME",
         "static, or c10d, where Slurm's own node rank counts");
  option("--rdzv-id", run_id, "ID", "Becomes TORCHELASTIC_RUN_ID");
  add_duration(
      parser, "--join-timeout", [this](auto time) { launch.limits.join = time; },
      "How long to wait for the other nodes (default 10m)")
      ->group(torchrun_group);
  add_duration(
      parser, "--node-timeout", [this](auto time) { launch.limits.node = time; },
      "How long another node may be unreachable (default 2m)")
      ->group(torchrun_group);
  const auto read_shutdown = [this](std::size_t seconds) {
    launch.limits.grace = std::chrono::seconds(seconds);
  };
  parser
      .add_option_function<std::size_t>("--shutdown-timeout", read_shutdown, "The same as --grace")
      ->transform(is_count(0))
      ->option_text("SECONDS")
      ->group(torchrun_group);
  parser.add_flag("--standalone", cluster.standalone, "One node, even under srun or mpirun")
      ->group(torchrun_group);
}

Subcommand add_run(CLI::App& app) {
  auto flags = std::make_shared<RunFlags>();
  auto* parser = app.add_subcommand("run", "Wait for free devices, and start one rank on each");
  flags->add_to(*parser);
  flags->launch.add_snapshot_to(*parser);
  auto* module = parser->add_flag("-m,--module", flags->module, "Run COMMAND as a Python module");
  parser->add_flag("--no-python", flags->no_python, "Run even a .py file by itself")
      ->group(torchrun_group)
      ->excludes(module)
      ->option_text(" ");
  module->group(torchrun_group)->option_text(" ");
  parser->usage("inspan run [OPTIONS] [--] COMMAND...");
  parser->footer(
      "Examples:\n  inspan run -g 2 train.py --lr 3e-4\n"
      "  inspan run -g 2 --single data_parallel.py");
  return {.parser = parser,
          .run = [flags](const auto& command) { return launch(*flags, command); },
          .takes_command = true,
          .failure_status = own_failure,
          .torchrun_options =
              "--nnodes --nproc-per-node --rdzv-backend --rdzv-endpoint --rdzv-id --standalone "
              "--max-restarts --module --no-python --node-rank --master-addr --master-port "
              "--shutdown-timeout --rdzv-conf --monitor-interval --start-method --role --run-path "
              "--log-dir -r --redirects -t --tee --local-ranks-filter --local-addr --logs-specs "
              "--event-log-handler --numa-binding --signals-to-handle --virtual-local-rank "
              "--duplicate-stdout-filters --duplicate-stderr-filters --log-line-prefix-template "
              "--exit-barrier-timeout --print-completion"};
}

}  // namespace inspan
