#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace inspan {

struct Check {
  // A warning may cost time. A failure keeps training from working.
  enum class Status : std::uint8_t { ok, warn, fail, skip };

  std::string name;
  Status status = Status::ok;
  std::string detail;
  std::string fix;
};

inline std::string_view to_string(Check::Status status) {
  constexpr std::array names{"ok", "warn", "fail", "skip"};
  return names[static_cast<std::size_t>(status)];
}

inline bool all_pass(std::span<const Check> checks) {
  return std::ranges::count(checks, Check::Status::fail, &Check::status) == 0;
}

}  // namespace inspan
