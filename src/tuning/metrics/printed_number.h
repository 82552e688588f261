#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace inspan {

struct PrintedNumber {
  double value = 0;
  bool is_integer = false;  // as printed: digits alone
  bool is_absent = false;   // None or null
  // Why `value` may not be what was meant, such as "is a fraction". Empty if there is no doubt.
  std::string_view doubt;
  std::optional<double> bracketed;  // the 0.45 of "0.31 (0.45)"
  std::size_t length = 0;
};

// Stands for the "…" with which a display shows that it had no room for the rest.
inline constexpr std::string_view cut_mark = "\x7f";

// Reads a number from the start of `text` as programs print one: "3e-4", "91.2%", "nan", "[1/2]",
// "'0.31'", "tensor(0.31, device='cuda:0')". Dates, times, versions and file names are not numbers.
std::optional<PrintedNumber> read_printed_number(std::string_view text);

}  // namespace inspan
