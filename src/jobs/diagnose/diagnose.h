#pragma once

#include <cstddef>
#include <span>

#include "jobs/diagnose/finding.h"
#include "jobs/diagnose/sample.h"

namespace inspan {

// The last `recent` samples follow one another without a gap, and show what the job does now. Those
// before them may be far apart, and show only where its memory is going.
Diagnosis diagnose(std::span<const Sample> samples, std::size_t recent);

}  // namespace inspan
