#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ui/top/full_screen.h"
#include "ui/top/top_state.h"

// The tables of `inspan top`, as text. The first row of each is its header.
namespace inspan {

enum class Tone : std::uint8_t { plain, faint, good, warning, bad, busy, memory };

struct Cell {
  std::string text;
  Tone tone = Tone::plain;
  bool is_number = false;
};

using Table = std::vector<std::vector<Cell>>;

Table device_table(const TopState& state, std::size_t width, Style style);
// One row for a machine without GPUs, whose cores would fill the screen.
Table core_summary(const Status& status);
Table job_table(const Overview& overview);
Table process_table(const Overview& overview);

// "job 17" or "process 4242".
std::string label_of(const ListedJob& job);

}  // namespace inspan
