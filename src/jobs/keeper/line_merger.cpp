#include "jobs/keeper/line_merger.h"

#include <utility>

#include "base/units.h"

namespace inspan {

std::string LineMerger::feed(int source, std::string_view bytes) {
  constexpr std::size_t longest_held = 256 * kibibyte;
  auto& unfinished = unfinished_[source];
  const auto end = bytes.find_last_of("\r\n");
  if (end == std::string_view::npos) {
    unfinished += bytes;
    return unfinished.size() > longest_held ? flush(source) : "";
  }
  // A carriage return belongs to the redraw that it starts.
  const std::size_t whole = end + (bytes[end] == '\n' ? 1 : 0);
  return emit(source, std::exchange(unfinished, bytes.substr(whole)).append(bytes, 0, whole));
}

std::string LineMerger::flush(int source) {
  return emit(source, std::exchange(unfinished_[source], ""));
}

bool LineMerger::holds_text(int source) const {
  const auto found = unfinished_.find(source);
  return found != unfinished_.end() && !found->second.empty();
}

std::string LineMerger::emit(int source, std::string text) {
  if (text.empty()) return text;
  const bool overwrites_bar = mid_redraw_ && text.starts_with('\r') && !text.starts_with("\r\n");
  if (mid_line_ && mid_line_ != source && !overwrites_bar) text.insert(0, "\n");
  mid_line_ = text.ends_with('\n') ? std::nullopt : std::optional(source);
  if (const auto end = text.find_last_of("\r\n"); end != std::string::npos) {
    mid_redraw_ = text[end] == '\r';
  }
  return text;
}

}  // namespace inspan
