#pragma once

#include <c10/core/Device.h>
#include <c10/core/Event.h>

#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "base/units.h"

namespace inspan {

// Adds up spans of a device's time. On a GPU they lie between events on the current stream, since
// the host runs ahead of it.
class Stopwatch {
 public:
  explicit Stopwatch(c10::Device device) : device_(device) {}

  class Span {
   public:
    explicit Span(Stopwatch& watch);
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span();

   private:
    Stopwatch& watch_;
    Instant start_ = Clock::now();
    std::optional<c10::Event> first_event_;
  };

  // Waits for the device.
  Seconds total();

 private:
  c10::Event mark() const;
  void collect();

  c10::Device device_;
  std::mutex mutex_;
  Seconds total_{};
  std::deque<std::pair<c10::Event, c10::Event>> pending_;
};

}  // namespace inspan
