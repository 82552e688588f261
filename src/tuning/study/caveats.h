#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tuning/study/catalog.h"

// Why a study's best trial may not be the winner that it seems.
namespace inspan {

struct Caveat {
  bool is_warning = true;  // or else a hint for the next search
  std::string text;
};

// Set if at least so many different configurations have the result of `best`.
std::optional<std::string> describe_tie(std::span<const Trial> trials, const Trial& best,
                                        const std::string& metric, std::size_t fewest);

// All that the stored trials show.
std::vector<Caveat> caveats_of(const StudyResults& results);

}  // namespace inspan
