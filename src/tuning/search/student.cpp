#include "tuning/search/student.h"

#include <cmath>

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

namespace inspan {

double student_bound(double chance, double degrees_of_freedom) {
  // The chance is the incomplete beta function at t^2 / (t^2 + degrees), which rises with t.
  double low = 0;
  double high = 1;
  for (int round = 0; round < 60; ++round) {
    const double middle = (low + high) / 2;
    (Eigen::numext::betainc(0.5, degrees_of_freedom / 2, middle) < chance ? low : high) = middle;
  }
  return std::sqrt(degrees_of_freedom * low / (1 - low));
}

}  // namespace inspan
