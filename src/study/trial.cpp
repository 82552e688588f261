#include "study/trial.h"

#include <array>

namespace inspan {

std::string_view to_string(TrialState state) {
  constexpr std::array names{"RUNNING", "COMPLETE", "PRUNED", "FAIL", "WAITING"};
  return names[static_cast<std::size_t>(state)];
}

}  // namespace inspan
