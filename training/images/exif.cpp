#include "images/exif.h"

#include <algorithm>

namespace inspan {

std::uint32_t number_at(std::string_view bytes, std::size_t offset, std::size_t width,
                        bool is_big_endian) {
  const std::string_view digits = bytes.substr(std::min(offset, bytes.size()), width);
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    number = (number << 8) |
             static_cast<std::uint8_t>(digits[is_big_endian ? i : digits.size() - 1 - i]);
  }
  return number;
}

int exif_orientation(std::string_view block) {
  constexpr std::uint32_t orientation_tag = 0x112;
  constexpr std::uint32_t long_type = 4;
  constexpr std::size_t entry_size = 12;
  if (block.starts_with(exif_prefix)) block.remove_prefix(exif_prefix.size());
  const bool is_big_endian = block.starts_with("MM");
  if (!is_big_endian && !block.starts_with("II")) return 1;
  const auto read = [&](std::size_t offset, std::size_t width) {
    return number_at(block, offset, width, is_big_endian);
  };
  const std::size_t directory = read(4, 4);
  const std::size_t end = std::min(directory + 2 + (read(directory, 2) * entry_size), block.size());
  for (std::size_t entry = directory + 2; entry + entry_size <= end; entry += entry_size) {
    if (read(entry, 2) != orientation_tag) continue;
    const std::uint32_t value = read(entry + 8, read(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace inspan
