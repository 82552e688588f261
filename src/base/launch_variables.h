#pragma once

#include <functional>
#include <string>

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

Launch read_launch(const Variables& variables);

// This rank's share of the cores, where it may run on `allowed` of the machine's `all`. It is not
// OMP_NUM_THREADS, which launchers keep low for the sake of small tensor operations.
int cores_of_rank(const Variables& variables, int allowed, int all);

}  // namespace inspan
