#pragma once

#include <cstdint>
#include <vector>

#include "tuning/search/outcome.h"

// One order for trials that have been trained for different lengths.
namespace inspan {

enum class Merit : std::uint8_t {
  first_objective,
  // Feasible trials come first, and among those the ones that few others dominate.
  everything,
};

// Places in `trials`, best first. All are put in order where the shortest has stopped. Those that
// went further then swap places among themselves by how they did there, and so on to the end. So a
// poor trial gains nothing by having been let through, and a slow starter can still come first.
std::vector<std::size_t> standings(Outcomes trials, Merit merit = Merit::everything);

// How a curve is carried on to the end of the training.
enum class Outlook : std::uint8_t {
  none,      // it is taken as it is
  cautious,  // by a part of its last fall
  hopeful,   // by all that is to come if it goes on flattening as it has; noise misleads this
  learnt,    // by whichever of those has better foreseen the order of the trials that went on
};

// Each trial's place, from 0, among those that have `marks` marks, as they stood there. Equals have
// the same place. It is SIZE_MAX for one that has not come so far. `length` is in reports.
std::vector<std::size_t> places_at(Outcomes trials, std::size_t marks, std::size_t length,
                                   Outlook outlook);

}  // namespace inspan
