#include "images/huffman.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/for_each_cpu.h"

namespace inspan {
namespace {

using Step = HuffmanTable::Step;

// More than the longest unit, so that reading needs no check until a unit has ended.
constexpr std::size_t padding = 4096;

// From a coefficient's place in the stream to its place in the block. Places past the end lead to
// the DC coefficient, which is written last.
constexpr auto zigzag = [] {
  std::array<std::uint8_t, 256> places{};
  int next = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      if (row < 8 && diagonal - row < 8) places[next++] = (8 * row) + diagonal - row;
    }
  }
  return places;
}();

// The last symbol's value. Those whose first bit is 0 are negative.
std::int16_t value_of(const Step& step, std::uint64_t bits) {
  const auto raw = static_cast<int>((bits >> (64 - step.bits)) & step.value_mask);
  return static_cast<std::int16_t>(raw - (step.value_mask & ((2 * raw - step.value_mask) >> 31)));
}

class BitReader {
 public:
  BitReader(const std::uint8_t* start, std::size_t position)
      : start_(start), next_(start + (position / 8)) {
    refill();
    drop(static_cast<int>(position % 8));
  }

  // Afterwards at least 56 bits are there.
  void refill() {
    std::uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    bits_ |= __builtin_bswap64(word) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }
  std::uint64_t bits() const { return bits_; }
  void drop(unsigned count) {
    bits_ <<= count;
    count_ -= count;
  }
  std::size_t position() const { return (8 * (next_ - start_)) - count_; }

 private:
  const std::uint8_t* start_;
  const std::uint8_t* next_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
};

template <bool Keeps>
void decode_ac(BitReader& reader, const HuffmanTable& table, std::int16_t* block) {
  unsigned at = 0;
  do {
    // A step takes at most 31 bits, so its successor's lookup does not have to wait for a refill.
    const Step* step = &table.step(reader.bits());
    reader.refill();
    Step lone;
    // A block that is full has no end mark, so what follows its last symbol is another block's.
    if (at + step->lead >= 63) [[unlikely]]
      step = &(lone = table.lone_step(reader.bits()));
    if (Keeps) {
      block[zigzag[at + step->first_advance]] = step->first_value;
      block[zigzag[at + step->advance]] = value_of(*step, reader.bits());
    }
    at += step->advance;
    reader.drop(step->bits);
  } while (at < 63);
  if (at > 63 && at < HuffmanTable::end_of_block) throw IrregularScan();
}

FOR_EACH_CPU std::size_t decode_blocks(const std::uint8_t* start, std::size_t position,
                                       std::span<const BlockCoding> unit,
                                       std::array<std::uint16_t, 4>& last_dc,
                                       ScanDecoder::Block* const* blocks) {
  BitReader reader(start, position);
  for (std::size_t number = 0; number < unit.size(); ++number) {
    const BlockCoding& coding = unit[number];
    Step step = coding.dc->step(reader.bits());
    reader.refill();
    if (step.lead == HuffmanTable::too_long) [[unlikely]]
      step = coding.dc->lone_step(reader.bits());
    const std::uint16_t dc = last_dc[coding.component] += value_of(step, reader.bits());
    reader.drop(step.bits);
    if (blocks == nullptr) {
      decode_ac<false>(reader, *coding.ac, nullptr);
    } else {
      decode_ac<true>(reader, *coding.ac, *blocks[number]);
      (*blocks[number])[0] = static_cast<std::int16_t>(dc);
    }
  }
  return reader.position();
}

}  // namespace

HuffmanTable::HuffmanTable(std::span<const std::uint8_t, 16> counts,
                           std::span<const std::uint8_t, 256> symbols, bool is_dc)
    : is_dc_(is_dc) {
  std::ranges::copy(counts, counts_.begin());
  std::ranges::copy(symbols, symbols_.begin());
  // Codes are counted up, so those of each length follow the shorter ones in the window too.
  auto* next = steps_.begin();
  const std::uint8_t* symbol = symbols_.data();
  for (int length = 1; length <= window; ++length) {
    for (int left = counts[length - 1]; left > 0; --left)
      next = std::fill_n(next, 1 << (window - length), step_of(*symbol++, length));
  }
  if (!is_dc) add_pairs();
}

void HuffmanTable::add_pairs() {
  const auto lone = steps_;
  for (std::size_t bits = 0; bits < lone.size(); ++bits) {
    const Step& first = lone[bits];
    if (first.lead == too_long || first.advance == end_of_block || first.bits >= window) continue;
    Step both = lone[(bits << first.bits) % lone.size()];
    if (both.lead == too_long || first.bits + both.bits - std::bit_width(both.value_mask) > window)
      continue;
    both.bits += first.bits;
    both.lead = both.first_advance = first.advance;
    both.advance += first.advance;
    both.first_value = value_of(first, bits << (64 - window));
    steps_[bits] = both;
  }
}

bool HuffmanTable::is_made_of(std::span<const std::uint8_t, 16> counts,
                              std::span<const std::uint8_t, 256> symbols, bool is_dc) const {
  return is_dc == is_dc_ && std::ranges::equal(counts, counts_) &&
         std::ranges::equal(symbols, symbols_);
}

Step HuffmanTable::step_of(std::uint8_t symbol, int code_bits) const {
  const int zeros = symbol >> 4;
  const int value_bits = symbol & 15;
  const bool ends_block = !is_dc_ && value_bits == 0 && zeros != 15;
  const auto advance = static_cast<std::uint8_t>(ends_block ? end_of_block : zeros + 1);
  return {.bits = static_cast<std::uint8_t>(code_bits + value_bits),
          .first_advance = advance,
          .advance = advance,
          .lead = 0,
          .value_mask = static_cast<std::uint16_t>((1 << value_bits) - 1)};
}

Step HuffmanTable::lone_step(std::uint64_t bits) const {
  std::uint64_t first_code = 0;
  std::size_t first_symbol = 0;
  for (int length = 1; length <= 16; ++length) {
    const std::uint64_t count = counts_[length - 1];
    if (const std::uint64_t number = (bits >> (64 - length)) - first_code; number < count)
      return step_of(symbols_[first_symbol + number], length);
    first_code = 2 * (first_code + count);
    first_symbol += count;
  }
  throw IrregularScan();
}

ScanDecoder::ScanDecoder(std::string_view data, std::vector<BlockCoding> unit, int restart_interval)
    : unit_(std::move(unit)),
      // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear it first
      bytes_(std::make_unique_for_overwrite<std::uint8_t[]>(data.size() + padding)),
      restart_interval_(restart_interval) {
  unstuff(data);
}

// In the stream, 0xff is followed by 0 where it is data, and else starts a marker.
void ScanDecoder::unstuff(std::string_view data) {
  constexpr unsigned first_restart = 0xd0;
  std::size_t size = 0;
  while (true) {
    const std::size_t plain = std::min(data.find('\xff'), data.size());
    std::memcpy(bytes_.get() + size, data.data(), plain);
    size += plain;
    if (plain + 1 >= data.size()) break;
    const auto marker = static_cast<std::uint8_t>(data[plain + 1]);
    data.remove_prefix(plain + 2);
    if (marker == 0) {
      bytes_[size++] = 0xff;
    } else if (marker == first_restart + (ends_.size() % 8)) {
      ends_.push_back(size);
    } else {
      break;
    }
  }
  ends_.push_back(size);
  std::fill_n(bytes_.get() + size, padding, 0);
}

void ScanDecoder::restart() {
  const std::size_t end = 8 * ends_[interval_];
  if (++interval_ == ends_.size() || end - position_ >= 8) throw IrregularScan();
  position_ = end;
  units_in_interval_ = 0;
  last_dc_ = {};
}

void ScanDecoder::decode_unit(Block* const* blocks) {
  if (restart_interval_ > 0 && units_in_interval_ == restart_interval_) restart();
  ++units_in_interval_;
  position_ = decode_blocks(bytes_.get(), position_, unit_, last_dc_, blocks);
  if (position_ > 8 * ends_[interval_]) throw IrregularScan();
}

}  // namespace inspan
