#include "jobs/diagnose/stack.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"

namespace inspan {

std::optional<Frame> parse_frame(std::string_view line) {
  constexpr std::string_view opening = "  File \"";
  constexpr std::string_view middle = "\", line ";
  if (!line.starts_with(opening)) return std::nullopt;
  line.remove_prefix(opening.size());
  const auto at = line.find(middle);
  if (at == std::string_view::npos) return std::nullopt;
  const auto rest = line.substr(at + middle.size());
  const auto in = rest.find(" in ");
  return Frame{.file = std::string(line.substr(0, at)),
               .line = std::string(rest.substr(0, rest.find_first_of(", "))),
               .function = in == std::string_view::npos ? "" : std::string(rest.substr(in + 4))};
}

std::string to_string(const Frame& frame) {
  const auto package = frame.file.rfind("-packages/");
  const auto file = package == std::string::npos ? frame.file : frame.file.substr(package + 10);
  return fmt::format("{}:{} in {}", file, frame.line, frame.function);
}

bool is_library(const Frame& frame) {
  return contains(frame.file, "-packages/") || contains(frame.file, "/lib/python") ||
         frame.file.starts_with("<frozen") || contains(frame.file, "/inspan/python/");
}

Phase phase_of(std::span<const Frame> stack) {
  if (stack.empty()) return Phase::unknown;
  const std::string& file = stack.front().file;
  if (contains(file, "torch/distributed/") || contains(file, "torch/nn/parallel/distributed") ||
      contains(file, "horovod/")) {
    return Phase::collective;
  }
  if (contains(file, "torch/autograd/")) return Phase::backward;
  // Only imports inside the user's code count: a script may train while it is being imported.
  for (const auto& frame : stack) {
    if (!is_library(frame)) break;
    if (contains(frame.file, "importlib._bootstrap")) return Phase::importing;
  }
  const auto loads = [](const Frame& frame) {
    return contains(frame.file, "torch/utils/data/") || contains(frame.file, "inspan/_images/");
  };
  return std::ranges::any_of(stack, loads) ? Phase::loading : Phase::other;
}

std::string line_of(std::span<const Frame> stack) {
  if (stack.empty()) return "";
  const auto own = std::ranges::find_if_not(stack, is_library);
  if (own == stack.end()) return to_string(stack.front());
  return to_string({own->file.substr(own->file.rfind('/') + 1), own->line, own->function});
}

}  // namespace inspan
