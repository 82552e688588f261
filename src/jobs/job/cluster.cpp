#include "jobs/job/cluster.h"

#include "base/error.h"
#include "base/option_errors.h"
#include "base/text.h"

namespace inspan {
namespace {

std::size_t node_count(std::string_view text) {
  const auto ends = split(text, ':');
  if (ends.front() != ends.back()) {
    throw UsageError("elastic ranges such as --nnodes {} are not supported; give one number", text);
  }
  return whole_number("--nnodes", ends.front(), 1, 100'000);
}

// What the program that placed us says. Its address is empty if it does not give one.
std::optional<Cluster> from_placer(const Environment& environment) {
  // Inside a job, the variables describe that job.
  if (!lookup(environment, "INSPAN_LEASE").value_or("").empty()) return std::nullopt;
  const auto placed = read_placement(variables_of(environment));
  if (!placed) return std::nullopt;
  return Cluster{.nodes = static_cast<std::size_t>(placed->size),
                 .node = static_cast<std::size_t>(placed->rank),
                 .address = placed->address,
                 .port = placed->port};
}

void read_endpoint(std::string_view endpoint, Cluster& cluster) {
  const auto colon = endpoint.ends_with(']') ? std::string_view::npos : endpoint.rfind(':');
  cluster.address = replace_all(replace_all(endpoint.substr(0, colon), "[", ""), "]", "");
  cluster.port = 29'400;
  if (colon == std::string_view::npos) return;
  cluster.port = static_cast<int>(
      whole_number("the port of --rdzv-endpoint", endpoint.substr(colon + 1), 0, 65'535));
}

// Where nothing else tells which node this is.
std::size_t node_by_address(const ClusterFlags& flags, const Cluster& cluster, bool is_master) {
  if (flags.node_rank && is_master) return 0;
  if (flags.node_rank && cluster.nodes > 2) {
    throw UsageError(
        "--node-rank is 0, but node 0 is at {}\ntorchrun ignores the option under c10d, and inspan "
        "needs it: give each node its own, or start the nodes with srun",
        cluster.address);
  }
  if ((!is_master || flags.rdzv_endpoint) && cluster.nodes > 2) {
    throw UsageError(
        "pass --node-rank: handing out node ranks at the rendezvous is supported only for two "
        "nodes");
  }
  return is_master ? 0 : 1;
}

}  // namespace

Cluster plan_cluster(const ClusterFlags& flags, const Environment& environment,
                     const std::function<bool(const Cluster&)>& may_lead) {
  if (!is_one_of(flags.rdzv_backend.value_or("static"), "static c10d")) {
    throw UsageError("--rdzv-backend {} is not supported; use c10d or static",
                     flags.rdzv_backend.value_or(""));
  }
  const auto placed = flags.standalone ? std::nullopt : from_placer(environment);
  Cluster cluster = placed.value_or(Cluster{.address = ""});
  if (flags.nnodes) cluster.nodes = node_count(*flags.nnodes);
  if (flags.standalone && cluster.nodes > 1)
    throw UsageError("--standalone means one node, but --nnodes is {}", cluster.nodes);
  if (flags.master_addr) cluster.address = *flags.master_addr;
  if (flags.master_port)
    cluster.port = static_cast<int>(whole_number("--master-port", *flags.master_port, 0, 65'535));
  if (flags.rdzv_endpoint) read_endpoint(*flags.rdzv_endpoint, cluster);
  // Under c10d, torchrun ignores --node-rank, so batch scripts often give every node a 0.
  const bool is_c10d = flags.rdzv_backend == "c10d";
  const bool is_placed = placed && placed->nodes == cluster.nodes;
  const bool ignores_node_rank = is_c10d && (is_placed || cluster.nodes == 1);
  if (flags.node_rank && !ignores_node_rank) {
    cluster.node = whole_number("--node-rank", *flags.node_rank, 0,
                                static_cast<std::int64_t>(cluster.nodes) - 1);
  }
  if (cluster.nodes == 1) {
    // torchrun's endpoint is only where its agents meet, and they ignore the master's under
    // --standalone.
    Cluster alone;
    if (flags.standalone) return alone;
    if (flags.master_addr) alone.address = cluster.address;
    if (flags.master_port && !flags.rdzv_endpoint) alone.port = cluster.port;
    return alone;
  }

  if (cluster.address.empty()) {
    throw UsageError("a job on {} nodes needs --master-addr, the address of node 0{}",
                     cluster.nodes,
                     placed ? "\nto run a separate job on each, pass --standalone" : "");
  }
  if (cluster.port == 0) cluster.port = 29'500;
  if (is_placed || (flags.node_rank && (!is_c10d || cluster.node > 0))) return cluster;
  cluster.node = node_by_address(flags, cluster, may_lead(cluster));
  return cluster;
}

void leave_launch(Environment& environment) {
  std::erase_if(environment,
                [](const auto& variable) { return is_mpi_or_srun_variable(variable.first); });
}

}  // namespace inspan
