#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace inspan {

struct PythonFunction {
  std::string file;
  std::string name;
};

// Absent unless the word is "FILE.py:FUNCTION".
std::optional<PythonFunction> parse_function(std::string_view word);

}  // namespace inspan
