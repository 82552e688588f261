#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace inspan {

struct PythonFunction {
  Path file;
  std::string name;
};

// Absent unless the word is "FILE.py:FUNCTION".
std::optional<PythonFunction> parse_function(std::string_view word);

}  // namespace inspan
