#pragma once

#include <cstdint>

namespace inspan {

// What a sleeping thread waits for. `hidden` is for another user's, where we cannot tell.
enum class Wait : std::uint8_t {
  none,
  storage,
  timer,
  network,
  pipe,
  lock,
  poll,
  stopped,
  other,
  hidden
};

}  // namespace inspan
