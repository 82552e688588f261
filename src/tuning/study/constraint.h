#pragma once

#include <string>
#include <string_view>

namespace inspan {

// What `--require` takes: "latency<=5".
struct Constraint {
  std::string metric;
  bool is_upper_limit = true;
  bool is_strict = false;
  double limit = 0;

  // How far `value` is past the limit. As in Optuna, 0 or less meets it. It is always finite.
  double excess(double value) const;
  std::string describe() const;
};

// Throws a UsageError that names the fault.
Constraint parse_constraint(std::string_view typed);

}  // namespace inspan
