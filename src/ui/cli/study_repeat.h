#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/study/catalog.h"

namespace inspan {

struct RepeatFlags {
  std::optional<std::size_t> top;
  std::vector<std::string> varied;      // each as NAME=RANGE
  std::optional<std::size_t> times;     // if nothing is varied
  std::optional<std::string> function;  // FILE.py:FUNCTION, in place of the study's own command
  // As for `inspan tune`, in place of what the search had.
  std::optional<std::string> devices;
  std::optional<std::size_t> parallel;
  bool json = false;
};

// `inspan study repeat`. Returns the exit status.
int repeat_best(const StudyResults& search, const RepeatFlags& flags);

}  // namespace inspan
