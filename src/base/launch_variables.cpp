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

struct RankVariables {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

// inspan run sets torchrun's too.
constexpr RankVariables torchrun{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"};
constexpr RankVariables open_mpi{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                                 "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"};
constexpr RankVariables mpich{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"};
constexpr RankVariables srun{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""};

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
  Launch ranks(const RankVariables& names, bool is_one_host) const {
    Launch launch;
    launch.size = number(names.size, 1, 1'000'000);
    launch.rank = number(names.rank, 0, launch.size - 1);
    launch.local_rank = number(names.local_rank, 0, launch.size - 1, is_one_host ? launch.rank : 0);
    launch.local_size = number(names.local_size, 1, launch.size, is_one_host ? launch.size : 1);
    return launch;
  }

  std::int64_t integer(const char* name) const { return parse_integer(text(name)).value_or(-1); }

  // Absent unless they describe one of several.
  std::optional<Launch> one_of_several(const RankVariables& names) const {
    const auto size = integer(names.size);
    const auto rank = integer(names.rank);
    if (size < 2 || rank < 0 || std::max(size, rank) > INT32_MAX) return std::nullopt;
    return Launch{.rank = static_cast<int>(rank), .size = static_cast<int>(size)};
  }

  const Variables& text;
};

Launch from_torchrun(const Reader& read) {
  const std::string address = read.text("MASTER_ADDR");
  const bool is_local =
      address.empty() || address.starts_with("127.") || is_one_of(address, "localhost ::1");
  Launch launch = read.ranks(torchrun, is_local);
  launch.id =
      fmt::format("torchrun {} {} {}", read.text("MASTER_PORT"), read.text("TORCHELASTIC_RUN_ID"),
                  read.text("TORCHELASTIC_RESTART_COUNT"));
  launch.has_agent_store = read.text("TORCHELASTIC_USE_AGENT_STORE") == "True";
  return launch;
}

std::string step_of(const Reader& read) {
  return read.text("SLURM_JOB_ID") + "." + read.text("SLURM_STEP_ID");
}

Launch with_address_of_step(Launch launch, const Reader& read) {
  launch.address = first_host(read.text("SLURM_STEP_NODELIST"));
  launch.port = port_of_step(read.integer("SLURM_JOB_ID"), read.integer("SLURM_STEP_ID"));
  return launch;
}

Launch from_srun(const Reader& read) {
  Launch launch = read.ranks(srun, read.text("SLURM_STEP_NUM_NODES") == "1");
  launch.id = "srun " + step_of(read);
  return with_address_of_step(launch, read);
}

// The innermost launcher: any of these may start torchrun, and mpirun starts its daemons with srun.
Launch from_launcher(const Reader& read) {
  if (read.has(torchrun.local_size) && read.has(torchrun.size)) return from_torchrun(read);
  if (read.has(open_mpi.size)) {
    Launch launch = read.ranks(open_mpi, false);
    launch.id = fmt::format("mpirun {} {}", read.text("PMIX_NAMESPACE"),
                            read.text("OMPI_MCA_ess_base_jobid"));
    return launch;
  }
  if (read.has(mpich.local_size)) {
    Launch launch = read.ranks(mpich, false);
    // MPICH's launcher names no job, but one process of it starts all ranks of a host.
    launch.id = fmt::format("mpich {}", getppid());
    return launch;
  }
  if (is_task_of_srun(read.text)) return from_srun(read);
  return read.has(torchrun.size) || read.has(torchrun.rank) ? from_torchrun(read) : Launch();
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
  const bool has_own_launcher = read.has(torchrun.local_size) && read.has("MASTER_ADDR");
  launch.may_have_mpi = !has_own_launcher &&
                        (read.has("PMIX_RANK") || read.has(mpich.rank) || read.has(open_mpi.rank));
  return launch;
}

std::optional<Launch> read_placement(const Variables& variables) {
  const Reader read(variables);
  // mpirun comes first, because it starts its own daemons with srun.
  if (auto launch = read.one_of_several(open_mpi)) return launch;
  const auto task = read.one_of_several(srun);
  if (!task) return read.one_of_several(mpich);
  if (!is_task_of_srun(variables)) return std::nullopt;
  return with_address_of_step(*task, read);
}

std::string placement_id(const Variables& variables) {
  const Reader read(variables);
  if (read.has("PMIX_NAMESPACE")) return read.text("PMIX_NAMESPACE");
  return is_task_of_srun(variables) ? step_of(read) : "";
}

std::optional<int> rank_in(const Variables& variables) {
  // Not Slurm's, which a plain batch script has too.
  for (const RankVariables& names : {torchrun, open_mpi, mpich}) {
    const auto rank = Reader(variables).integer(names.rank);
    if (rank >= 0 && rank <= INT32_MAX) return static_cast<int>(rank);
  }
  return std::nullopt;
}

bool is_torchrun_variable(std::string_view name) {
  return name.starts_with("TORCHELASTIC_") ||
         is_one_of(name,
                   "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE "
                   "NODE_RANK ROLE_RANK ROLE_WORLD_SIZE ROLE_NAME");
}

bool is_mpi_or_srun_variable(std::string_view name) {
  return name.starts_with("OMPI_COMM_WORLD_") || name.starts_with("PMI") ||
         is_one_of(name,
                   "SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_NTASKS SLURM_NPROCS "
                   "SLURM_STEP_NUM_TASKS");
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
