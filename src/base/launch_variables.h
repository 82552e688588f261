#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

// The variables by which torchrun, Open MPI, MPICH and Slurm tell a process its rank.
namespace inspan {

// Empty for a variable that is not set.
using Variables = std::function<std::string(const char* name)>;
std::string process_variable(const char* name);

// What the program that started this process says about its ranks.
struct Launch {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  // The same for all ranks of one start on a host, and for no other start.
  std::string id;
  // Where ranks on several hosts meet. Empty if only MPI can tell.
  std::string address;
  int port = 0;
  bool has_agent_store = false;  // torchrun itself listens there
  bool may_have_mpi = false;

  bool is_on_one_host() const { return local_size == size; }
};

// For a rank of the training library. Throws if the variables contradict each other.
Launch read_launch(const Variables& variables);

// For an inspan command that mpirun or srun has started several copies of: which copy it is. Absent
// if there is only one. Only Slurm gives an address and a port.
std::optional<Launch> read_placement(const Variables& variables);
// The same for all of those copies, and else empty.
std::string placement_id(const Variables& variables);

// For looking at a process from outside. Absent if it is no rank.
std::optional<int> rank_in(const Variables& variables);

// Whether a variable would make a process that inherits it take itself for a rank.
bool is_torchrun_variable(std::string_view name);
bool is_mpi_or_srun_variable(std::string_view name);

// This rank's share of the cores, where it may run on `allowed` of the machine's `all`. It is not
// OMP_NUM_THREADS, which launchers keep low for the sake of small tensor operations.
int cores_of_rank(const Variables& variables, int allowed, int all);

}  // namespace inspan
