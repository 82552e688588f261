#include "comm/stopwatch.h"

#include <c10/core/impl/VirtualGuardImpl.h>

namespace inspan {
namespace {

// The flag of an event that keeps its time. Newer releases of LibTorch have renamed it.
template <typename Flag = c10::EventFlag>
constexpr Flag timing_flag() {
  if constexpr (requires { Flag::TIMING; }) {
    return Flag::TIMING;
  } else {
    return Flag::BACKEND_DEFAULT;
  }
}

}  // namespace

Stopwatch::Span::Span(Stopwatch& watch) : watch_(watch) {
  if (!watch.device_.is_cpu()) first_event_ = watch.mark();
}

Stopwatch::Span::~Span() {
  const std::scoped_lock lock(watch_.mutex_);
  if (!first_event_) {
    watch_.total_ += Clock::now() - start_;
    return;
  }
  try {
    watch_.pending_.emplace_back(std::move(*first_event_), watch_.mark());
    watch_.collect();
  } catch (const std::exception&) {
    // A device's error stays, so the next real call reports it.
    watch_.pending_.clear();
  }
}

c10::Event Stopwatch::mark() const {
  c10::Event event(device_.type(), timing_flag());
  event.record(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
  return event;
}

void Stopwatch::collect() {
  for (; !pending_.empty() && pending_.front().second.query(); pending_.pop_front()) {
    const auto& [start, end] = pending_.front();
    total_ += std::chrono::duration<double, std::milli>(start.elapsedTime(end));
  }
}

Seconds Stopwatch::total() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [start, end] : pending_) end.synchronize();
  collect();
  return total_;
}

}  // namespace inspan
