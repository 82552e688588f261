#pragma once

#include <string>
#include <vector>

#include "ui/top/full_screen.h"
#include "ui/top/top_state.h"

namespace inspan {

// The screen's rows, each as wide as the screen. Keeps `state.scroll` inside the page.
std::vector<std::string> top_frame(TopState& state, TerminalSize size, Style style);

}  // namespace inspan
