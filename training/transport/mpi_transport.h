#pragma once

#include <memory>

#include "base/units.h"
#include "transport/transport.h"

namespace inspan {

bool is_built_with_mpi();

// For ranks that mpirun or srun has started on several hosts. It initialises MPI unless the program
// has, and throws if Inspan was built without MPI.
std::unique_ptr<Transport> join_mpi(int rank, int ranks, Clock::duration timeout);

}  // namespace inspan
