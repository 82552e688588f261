#include "recipes/common/progress.h"

#include <utility>

#include <fmt/format.h>

#include "base/messages.h"

namespace inspan {

ProgressMeter::ProgressMeter(ProgressStyle style, std::int64_t steps, double per_step,
                             std::string things)
    : style_(style),
      steps_(steps),
      per_step_(per_step),
      things_(std::move(things)),
      next_showing_(style == ProgressStyle::lines ? Clock::now() + 1min : Instant()) {}

void ProgressMeter::advance(std::int64_t step, const std::string& label) {
  constexpr std::int64_t width = 20;
  const Instant now = Clock::now();
  if (!first_) first_ = {step, now};
  if (style_ == ProgressStyle::none || now < next_showing_) return;
  std::string text = fmt::format("{}%", 100 * step / steps_);
  if (step > first_->step) {
    const Seconds each = Seconds(now - first_->time) / (step - first_->step);
    text += fmt::format(", {:.0f} {}/s, {} left", per_step_ / each.count(), things_,
                        format_duration(each * (steps_ - step)));
    next_showing_ = now + (style_ == ProgressStyle::bar ? 200ms : 1min);
  }
  if (style_ == ProgressStyle::lines) return print_note(fmt::format("{}, {}", label, text));
  const std::string filled(width * step / steps_, '#');
  fmt::print(stderr, "\r{} [{:.<{}}] {}\033[K", label, filled, width, text);
  is_drawn_ = true;
}

void ProgressMeter::clear() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace inspan
