#pragma once

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "base/launch_variables.h"
#include "inspan/world.h"

namespace inspan {

// The store through which ranks find each other. On one host it listens only on loopback.
c10::intrusive_ptr<c10d::Store> open_store(const Launch& launch, const WorldOptions& options);

}  // namespace inspan
