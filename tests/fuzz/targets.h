#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

// A parser under test. `run` throws only if one of its properties is broken.
struct FuzzTarget {
  std::string name;
  void (*run)(std::string_view input);
  std::vector<std::string> seeds;
};

// Each half defines it for its own parsers.
const std::vector<FuzzTarget>& fuzz_targets();

// Not an Error, which stands for a clean refusal.
inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + property);
}

}  // namespace inspan
