#pragma once

#include <string>
#include <vector>

#include "view/full_screen.h"
#include "view/top_state.h"

namespace inspan {

// The screen's rows, each as wide as the screen. Keeps `state.scroll` inside the page.
std::vector<std::string> top_frame(TopState& state, TerminalSize size, Style style);

}  // namespace inspan
