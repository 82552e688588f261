#pragma once

#include <cstdint>
#include <string_view>

namespace inspan {

// The unsigned number of up to 4 bytes at `offset`. Bytes past the end are left out.
std::uint32_t number_at(std::string_view bytes, std::size_t offset, std::size_t width,
                        bool is_big_endian);

inline constexpr std::string_view exif_prefix{"Exif\0\0", 6};

// From 1 to 8, and 1 where the block, with or without its prefix, gives no valid one.
int exif_orientation(std::string_view block);

}  // namespace inspan
