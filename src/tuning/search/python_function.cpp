#include "tuning/search/python_function.h"

namespace inspan {

std::optional<PythonFunction> parse_function(std::string_view word) {
  const auto colon = word.rfind(".py:");
  if (colon == std::string_view::npos) return std::nullopt;
  return PythonFunction{.file = std::string(word.substr(0, colon + 3)),
                        .name = std::string(word.substr(colon + 4))};
}

}  // namespace inspan
