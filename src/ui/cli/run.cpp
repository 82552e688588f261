#include "ui/cli/run.h"

#include "ui/cli/completion.h"
#include "ui/cli/run_launch.h"
#include "ui/cli/subcommand.h"

namespace inspan {
namespace {

constexpr const char* torchrun_group = "TORCHRUN'S OPTIONS, AND SEVERAL MACHINES";

}  // namespace

void RunFlags::add_to(CLI::App& parser) {
  launch.add_to(parser);
  job.add_to(parser);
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
  return add_run(app, std::make_shared<RunFlags>());
}

Subcommand add_run(CLI::App& app, const std::shared_ptr<RunFlags>& flags) {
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
              "--exit-barrier-timeout --print-completion",
          .offers = {{"--after", offer_jobs(true)}, {"--after-any", offer_jobs(true)}}};
}

}  // namespace inspan
