#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

// Decodes the Huffman codes of a baseline JPEG into coefficients. That step is two thirds of the
// time that libjpeg takes for a crop, since it cannot be skipped outside the crop or at a reduced
// scale. This decoder takes up to two symbols a lookup, and branches only at the end of a block.
namespace inspan {

// The data is not as an encoder would write it. libjpeg then decides what to make of the file.
struct IrregularScan {};

class HuffmanTable {
 public:
  static constexpr int window = 11;  // the bits that one lookup sees

  // What the next bits stand for: one symbol, or a whole symbol and a second one. The last symbol's
  // value may lie beyond the window.
  struct Step {
    std::uint8_t bits = 0;  // of codes and values together
    // How many coefficients further the first and the last symbol end.
    std::uint8_t first_advance = 0;
    std::uint8_t advance = 0;
    std::uint8_t lead = too_long;  // `first_advance` for a pair, and 0 for a lone symbol
    std::int16_t first_value = 0;  // of a pair
    std::uint16_t value_mask = 0;  // of the last symbol
  };
  static constexpr std::uint8_t too_long = 255;  // the code does not fit the window
  static constexpr std::uint8_t end_of_block = 128;

  // `counts` has the number of codes of each length from 1 to 16. The table must be valid.
  HuffmanTable(std::span<const std::uint8_t, 16> counts, std::span<const std::uint8_t, 256> symbols,
               bool is_dc);

  bool is_made_of(std::span<const std::uint8_t, 16> counts,
                  std::span<const std::uint8_t, 256> symbols, bool is_dc) const;
  // Both take the next bits, from the highest down.
  const Step& step(std::uint64_t bits) const { return steps_[bits >> (64 - window)]; }
  Step lone_step(std::uint64_t bits) const;

 private:
  Step step_of(std::uint8_t symbol, int code_bits) const;
  void add_pairs();

  std::array<std::uint8_t, 16> counts_{};
  std::array<std::uint8_t, 256> symbols_{};
  bool is_dc_;
  std::array<Step, 1 << window> steps_;
};

// One block of a minimum coded unit.
struct BlockCoding {
  int component = 0;  // from 0 to 3
  std::shared_ptr<const HuffmanTable> dc;
  std::shared_ptr<const HuffmanTable> ac;
};

class ScanDecoder {
 public:
  using Block = std::int16_t[64];  // NOLINT(modernize-avoid-c-arrays): libjpeg's type

  // `data` starts after the scan's header. With a `restart_interval` of 0 it has no restarts.
  ScanDecoder(std::string_view data, std::vector<BlockCoding> unit, int restart_interval);

  // Decodes the next unit into blocks of zeros, or passes over it if `blocks` is null.
  void decode_unit(Block* const* blocks);

 private:
  void unstuff(std::string_view data);
  void restart();

  std::vector<BlockCoding> unit_;
  std::unique_ptr<std::uint8_t[]> bytes_;  // NOLINT(modernize-avoid-c-arrays)
  std::vector<std::size_t> ends_;          // of each restart interval, in bytes
  int restart_interval_;
  std::size_t interval_ = 0;
  int units_in_interval_ = 0;
  std::size_t position_ = 0;  // in bits
  std::array<std::uint16_t, 4> last_dc_{};
};

}  // namespace inspan
