#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Python stacks, innermost frame first.
namespace inspan {

struct Frame {
  std::string file;
  std::string line;
  std::string function;
  std::string call;  // tells one call from the next, where that is known

  bool operator==(const Frame&) const = default;
};

// Reads a line such as `  File "a.py", line 3, in f`, from a traceback or from faulthandler.
std::optional<Frame> parse_frame(std::string_view line);
// "train.py:17 in load_batch".
std::string to_string(const Frame& frame);
bool is_library(const Frame& frame);

enum class Phase : std::uint8_t { unknown, other, importing, loading, backward, collective };

Phase phase_of(std::span<const Frame> stack);
// The innermost line of the user's code, or else of any. Empty without a stack.
std::string line_of(std::span<const Frame> stack);

}  // namespace inspan
