#include "base/launch_variables.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/numbers.h"
#include "base/slurm.h"
#include "base/text.h"

namespace inspan {
namespace {

class Reader {
 public:
  explicit Reader(const Variables& variables) : text(variables) {}

  bool has(const char* name) const { return !text(name).empty(); }

  int number(const char* name, int least, int most, std::optional<int> usual = {}) const {
    if (!has(name) && usual) return *usual;
    const auto value = parse_integer(text(name)).value_or(-1);
    if (value >= least && value <= most) return static_cast<int>(value);
    throw Error("{} must be from {} to {} (got \"{}\")", name, least, most, text(name));
  }

  // Without the local variables, `is_one_host` decides.
  Launch ranks(const char* rank, const char* size, const char* local_rank, const char* local_size,
               bool is_one_host) const {
    Launch launch;
    launch.size = number(size, 1, 1'000'000);
    launch.rank = number(rank, 0, launch.size - 1);
    launch.local_rank = number(local_rank, 0, launch.size - 1, is_one_host ? launch.rank : 0);
    launch.local_size = number(local_size, 1, launch.size, is_one_host ? launch.size : 1);
    return launch;
  }

  const Variables& text;
};

// torchrun's variables, which inspan run sets too.
Launch from_torchrun(const Reader& read) {
  const std::string address = read.text("MASTER_ADDR");
  const bool is_local =
      address.empty() || address.starts_with("127.") || is_one_of(address, "localhost ::1");
  Launch launch = read.ranks("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", is_local);
  launch.id =
      fmt::format("torchrun {} {} {}", read.text("MASTER_PORT"), read.text("TORCHELASTIC_RUN_ID"),
                  read.text("TORCHELASTIC_RESTART_COUNT"));
  launch.has_agent_store = read.text("TORCHELASTIC_USE_AGENT_STORE") == "True";
  return launch;
}

Launch from_srun(const Reader& read) {
  const bool is_one_host = read.text("SLURM_STEP_NUM_NODES") == "1";
  Launch launch =
      read.ranks("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "", is_one_host);
  launch.id = fmt::format("srun {}.{}", read.text("SLURM_JOB_ID"), read.text("SLURM_STEP_ID"));
  launch.address = first_host(read.text("SLURM_STEP_NODELIST"));
  launch.port = port_of_step(parse_integer(read.text("SLURM_JOB_ID")).value_or(-1),
                             parse_integer(read.text("SLURM_STEP_ID")).value_or(-1));
  return launch;
}

// The innermost launcher: any of these may start torchrun, and mpirun starts its daemons with srun.
Launch from_launcher(const Reader& read) {
  if (read.has("LOCAL_WORLD_SIZE") && read.has("WORLD_SIZE")) return from_torchrun(read);
  if (read.has("OMPI_COMM_WORLD_SIZE")) {
    Launch launch = read.ranks("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                               "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", false);
    launch.id = fmt::format("mpirun {} {}", read.text("PMIX_NAMESPACE"),
                            read.text("OMPI_MCA_ess_base_jobid"));
    return launch;
  }
  if (read.has("MPI_LOCALNRANKS")) {
    Launch launch = read.ranks("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", false);
    // MPICH's launcher names no job, but one process of it starts all ranks of a host.
    launch.id = fmt::format("mpich {}", getppid());
    return launch;
  }
  if (is_task_of_srun(read.text)) return from_srun(read);
  return read.has("WORLD_SIZE") || read.has("RANK") ? from_torchrun(read) : Launch();
}

}  // namespace

std::string process_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Launch read_launch(const Variables& variables) {
  const Reader read(variables);
  Launch launch = from_launcher(read);
  if (launch.size == 1) return launch;
  if (read.has("MASTER_ADDR")) launch.address = read.text("MASTER_ADDR");
  launch.port = read.number("MASTER_PORT", 1, 65'535, launch.port == 0 ? 29'500 : launch.port);
  // Where mpirun has started inspan run or torchrun, its variables are about that, and not its
  // ranks.
  const bool has_own_launcher = read.has("LOCAL_WORLD_SIZE") && read.has("MASTER_ADDR");
  launch.may_have_mpi = !has_own_launcher && (read.has("PMIX_RANK") || read.has("PMI_RANK") ||
                                              read.has("OMPI_COMM_WORLD_RANK"));
  return launch;
}

int cores_of_rank(const Variables& variables, int allowed, int all) {
  const Reader read(variables);
  if (read.has("INSPAN_DEVICE_CORES"))
    return std::min(read.number("INSPAN_DEVICE_CORES", 1, 1'000'000), allowed);
  // A rank that mpirun or srun has bound to some cores has those to itself.
  const Launch launch = read_launch(variables);
  const bool is_bound = allowed < all && (launch.may_have_mpi || launch.id.starts_with("srun"));
  return is_bound ? allowed : std::max(allowed / launch.local_size, 1);
}

}  // namespace inspan
