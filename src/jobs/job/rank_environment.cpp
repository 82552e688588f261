#include "jobs/job/rank_environment.h"

#include <algorithm>

#include "base/text.h"

namespace inspan {
namespace {

void remove_rank_variables(Environment& environment) {
  // Without a rank beside them, the address and port are the user's own setting.
  if (environment.contains("RANK") || environment.contains("LOCAL_RANK")) {
    environment.erase("MASTER_ADDR");
    environment.erase("MASTER_PORT");
  }
  std::erase_if(environment, [](const auto& variable) {
    return is_torchrun_variable(variable.first) || variable.first == "INSPAN_PORT";
  });
}

}  // namespace

std::size_t cores_per_device(const Machine& machine) {
  const std::size_t devices =
      machine.indices().size() - std::ranges::count(machine.devices(), true, &Device::hidden);
  return std::max<std::size_t>(machine.core_count() / std::max<std::size_t>(devices, 1), 1);
}

Environment job_environment(Environment inherited, const Environment& lease_variables,
                            std::size_t cores) {
  // Beyond this, the small CPU operations of a GPU job lose more to waking threads than they gain.
  constexpr std::size_t most_threads = 8;
  remove_rank_variables(inherited);
  for (const auto& [name, value] : lease_variables) inherited[name] = value;
  // MKL's variable overrides OpenMP's in PyTorch, so the others follow a user's OMP_NUM_THREADS.
  std::string count(split(inherited["OMP_NUM_THREADS"], ',').front());
  if (count.empty()) count = std::to_string(std::min(cores, most_threads));
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
    if (inherited[name].empty()) inherited[name] = count;
  }
  inherited["INSPAN_DEVICE_CORES"] = std::to_string(cores);
  inherited.try_emplace("PYTHONUNBUFFERED", "1");
  // Each mpirun would otherwise pin its ranks to the same first cores as every other job's.
  inherited.try_emplace("OMPI_MCA_hwloc_base_binding_policy", "none");     // Open MPI 4
  inherited.try_emplace("PRTE_MCA_hwloc_default_binding_policy", "none");  // and 5
  return inherited;
}

Environment rank_environment(Environment job, const Rendezvous& rendezvous, std::size_t local_rank,
                             const Path& folder) {
  const Cluster& cluster = rendezvous.cluster;
  const std::string rank = std::to_string(rendezvous.first_rank() + local_rank);
  job["RANK"] = job["ROLE_RANK"] = rank;
  job["WORLD_SIZE"] = job["ROLE_WORLD_SIZE"] = std::to_string(rendezvous.world_size());
  job["LOCAL_RANK"] = std::to_string(local_rank);
  job["LOCAL_WORLD_SIZE"] = std::to_string(rendezvous.ranks);
  job["GROUP_RANK"] = std::to_string(cluster.node);
  job["GROUP_WORLD_SIZE"] = std::to_string(cluster.nodes);
  job["ROLE_NAME"] = "default";
  job["MASTER_ADDR"] = cluster.address;
  job["MASTER_PORT"] = std::to_string(cluster.port);
  job["TORCHELASTIC_RUN_ID"] = rendezvous.run_id;
  job["TORCHELASTIC_RESTART_COUNT"] = std::to_string(rendezvous.restart);
  job["TORCHELASTIC_MAX_RESTARTS"] = std::to_string(rendezvous.max_restarts);
  job["TORCHELASTIC_ERROR_FILE"] =
      folder.empty() ? "/dev/null" : folder / ("rank" + rank + ".error.json");
  // Rank 0 hosts the store.
  job["TORCHELASTIC_USE_AGENT_STORE"] = "False";
  job.try_emplace("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
  return job;
}

}  // namespace inspan
