#pragma once

namespace inspan {

// The t that Student's distribution stays within, on both sides, with that chance.
double student_bound(double chance, double degrees_of_freedom);

}  // namespace inspan
