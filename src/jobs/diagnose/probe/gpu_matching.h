#pragma once

#include "jobs/diagnose/sample.h"

namespace inspan {

// Adds those of a machine's GPUs that concern the sample's processes.
void add_gpus(Sample& sample, std::vector<GpuReading> all);

}  // namespace inspan
