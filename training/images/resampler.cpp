#include "images/resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>

#include "base/for_each_cpu.h"

namespace inspan {
namespace {

// Red, green and blue, and a fourth lane that is thrown away.
using Colour = float __attribute__((vector_size(16)));
// Rows that go across together, sharing their weights.
constexpr int band = 4;

Taps taps_for(const Stretch& stretch, int shrink, int side, int size) {
  const double step = stretch.length / shrink / size;
  const double reach = std::max(step, 1.0);
  const double slope = 1 / reach;
  Taps taps{.count = std::min(static_cast<int>(std::ceil(2 * reach)), side)};
  taps.weights.resize(static_cast<std::size_t>(size) * taps.count);
  taps.first.reserve(size);
  for (int i = 0; i < size; ++i) {
    const int place = stretch.is_reversed ? size - 1 - i : i;
    const double centre = (stretch.start / shrink) + ((place + 0.5) * step);
    const int first =
        std::clamp(static_cast<int>(std::floor(centre - reach + 0.5)), 0, side - taps.count);
    const auto weights = std::span(taps.weights).subspan(i * taps.count, taps.count);
    for (int tap = 0; tap < taps.count; ++tap)
      weights[tap] = std::max(1 - (std::abs(first + tap + 0.5 - centre) * slope), 0.0);
    const float total = std::accumulate(weights.begin(), weights.end(), 0.0F);
    for (float& weight : weights) weight /= total;
    taps.first.push_back(first);
  }
  return taps;
}

template <int Rows, bool Adds>
void weigh_rows(const std::uint8_t* __restrict source, std::ptrdiff_t stride, const float* weights,
                std::span<float> sums) {
  float* __restrict out = sums.data();
  std::array<float, Rows> factors{};
  std::copy_n(weights, Rows, factors.begin());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    float sum = Adds ? out[i] : 0;
    for (int row = 0; row < Rows; ++row) sum += factors[row] * source[(row * stride) + i];
    out[i] = sum;
  }
}

// Down comes first, since whole rows fill any vector, and it leaves fewer rows to go across.
void blend_down(const std::uint8_t* source, std::ptrdiff_t stride, std::span<const float> weights,
                std::span<float> sums) {
  const std::size_t first = ((weights.size() - 1) % 4) + 1;
  if (first == 1) weigh_rows<1, false>(source, stride, weights.data(), sums);
  if (first == 2) weigh_rows<2, false>(source, stride, weights.data(), sums);
  if (first == 3) weigh_rows<3, false>(source, stride, weights.data(), sums);
  if (first == 4) weigh_rows<4, false>(source, stride, weights.data(), sums);
  for (std::size_t done = first; done < weights.size(); done += 4)
    weigh_rows<4, true>(source + (done * stride), stride, &weights[done], sums);
}

// `band` rows of RGB, each with room for the fourth lane of its last pixel.
class Band {
 public:
  explicit Band(std::size_t pixels) : length_(3 * pixels), data_(band * (length_ + 1)) {}
  std::span<float> row(int number) { return {data_.data() + (number * (length_ + 1)), length_}; }

 private:
  std::size_t length_;
  std::vector<float> data_;
};

void blend_across(Band& source, int left, const Taps& taps, const Canvas& canvas, Band& result) {
  const Colour scale{canvas.scale[0], canvas.scale[1], canvas.scale[2], 0};
  const Colour offset{canvas.offset[0], canvas.offset[1], canvas.offset[2], 0};
  std::array<const float*, band> inputs{};
  std::array<float*, band> outputs{};
  for (int row = 0; row < band; ++row) {
    inputs[row] = source.row(row).data();
    outputs[row] = result.row(row).data();
  }
  const int count = taps.count;
  const float* weight = taps.weights.data();
  for (std::ptrdiff_t to = 0; const int first : taps.first) {
    std::array<Colour, band> sums{};
    std::ptrdiff_t from = 3 * std::ptrdiff_t{first - left};
    for (int tap = 0; tap < count; ++tap, ++weight, from += 3) {
      for (int row = 0; row < band; ++row) {
        Colour colour;
        std::memcpy(&colour, inputs[row] + from, sizeof colour);
        sums[row] += *weight * colour;
      }
    }
    for (int row = 0; row < band; ++row) {
      const Colour value = (sums[row] * scale) + offset;
      std::memcpy(outputs[row] + to, &value, sizeof value);
    }
    to += 3;
  }
}

template <typename Value>
void scatter(std::span<const float> row, Value* __restrict out, std::ptrdiff_t pixel_stride,
             std::ptrdiff_t channel_stride) {
  const float* __restrict in = row.data();
  for (std::ptrdiff_t x = 0; x < std::ssize(row) / 3; ++x) {
    for (int channel = 0; channel < 3; ++channel)
      out[(x * pixel_stride) + (channel * channel_stride)] =
          static_cast<Value>(in[(3 * x) + channel]);
  }
}

// The usual layouts are spelled out for the vectoriser.
template <typename Value>
void store_row(std::span<const float> row, const Canvas& canvas, Value* __restrict out) {
  if (canvas.pixel_stride == 3 && canvas.channel_stride == 1) {
    for (std::size_t i = 0; i < row.size(); ++i) out[i] = static_cast<Value>(row[i]);
  } else if (canvas.pixel_stride == 1) {
    scatter(row, out, 1, canvas.channel_stride);
  } else {
    scatter(row, out, canvas.pixel_stride, canvas.channel_stride);
  }
}

// One column of two rows.
using ColourPair = float __attribute__((vector_size(32)));

// Four pixels of two rows, into one plane for each channel.
template <typename Value>
void store_planes(const std::array<ColourPair, 4>& pixels, const Canvas& canvas, Value* out) {
  using Values [[gnu::vector_size(4 * sizeof(Value))]] = Value;
  using Wholes [[gnu::vector_size(16)]] = std::int32_t;
  const auto store = [&](const ColourPair& sums, int channel) {
    const ColourPair values = (sums * canvas.scale[channel]) + canvas.offset[channel];
    const std::array<Colour, 2> rows{__builtin_shufflevector(values, values, 0, 1, 2, 3),
                                     __builtin_shufflevector(values, values, 4, 5, 6, 7)};
    for (int row = 0; row < 2; ++row) {
      Values stored;
      if constexpr (std::is_same_v<Value, float>) {
        stored = rows[row];
      } else {
        stored = __builtin_convertvector(__builtin_convertvector(rows[row], Wholes), Values);
      }
      std::memcpy(out + (channel * canvas.channel_stride) + (row * canvas.row_stride), &stored,
                  sizeof stored);
    }
  };
  const ColourPair red_green_01 =
      __builtin_shufflevector(pixels[0], pixels[1], 0, 8, 1, 9, 4, 12, 5, 13);
  const ColourPair red_green_23 =
      __builtin_shufflevector(pixels[2], pixels[3], 0, 8, 1, 9, 4, 12, 5, 13);
  const ColourPair blue_01 =
      __builtin_shufflevector(pixels[0], pixels[1], 2, 10, 3, 11, 6, 14, 7, 15);
  const ColourPair blue_23 =
      __builtin_shufflevector(pixels[2], pixels[3], 2, 10, 3, 11, 6, 14, 7, 15);
  store(__builtin_shufflevector(red_green_01, red_green_23, 0, 1, 8, 9, 4, 5, 12, 13), 0);
  store(__builtin_shufflevector(red_green_01, red_green_23, 2, 3, 10, 11, 6, 7, 14, 15), 1);
  store(__builtin_shufflevector(blue_01, blue_23, 0, 1, 8, 9, 4, 5, 12, 13), 2);
}

// blend_across and store_row in one, for the usual layout and a size that divides by 4. It gives
// the same values, and its computing hides the waits for the batch's memory.
template <int Count, typename Value>
void blend_into_planes(Band& source, int left, const Taps& taps, const Canvas canvas, Value* out) {
  static_assert(band == 4);
  const int count = Count > 0 ? Count : taps.count;
  const float* const rows = source.row(0).data();
  const std::ptrdiff_t stride = source.row(1).data() - rows;
  const float* weight = taps.weights.data();
  const std::span firsts(taps.first);
  for (std::size_t x = 0; x < firsts.size(); x += 4) {
    std::array<std::array<ColourPair, 4>, 2> sums{};
#pragma GCC unroll 4
    for (int pixel = 0; pixel < 4; ++pixel) {
      const float* from = rows + (3 * std::ptrdiff_t{firsts[x + pixel] - left});
      for (int tap = 0; tap < count; ++tap, ++weight, from += 3) {
        for (std::ptrdiff_t pair = 0; pair < 2; ++pair) {
          Colour upper;
          Colour lower;
          std::memcpy(&upper, from + (2 * pair * stride), sizeof upper);
          std::memcpy(&lower, from + (((2 * pair) + 1) * stride), sizeof lower);
          sums[pair][pixel] +=
              *weight * __builtin_shufflevector(upper, lower, 0, 1, 2, 3, 4, 5, 6, 7);
        }
      }
    }
    // The next band's rows follow these in each plane. After the last band, this costs only a
    // little.
    for (int channel = 0; channel < 3; ++channel)
      __builtin_prefetch(out + (channel * canvas.channel_stride) + (band * (canvas.row_stride + x)),
                         /*to write*/ 1);
    store_planes(sums[0], canvas, out + x);
    store_planes(sums[1], canvas, out + x + (2 * canvas.row_stride));
  }
}

// The usual counts are spelled out, so that their loops unroll.
template <typename Value>
void blend_into_planes(Band& source, int left, const Taps& taps, const Canvas& canvas, Value* out) {
  if (taps.count == 2) return blend_into_planes<2>(source, left, taps, canvas, out);
  if (taps.count == 3) return blend_into_planes<3>(source, left, taps, canvas, out);
  if (taps.count == 4) return blend_into_planes<4>(source, left, taps, canvas, out);
  blend_into_planes<0>(source, left, taps, canvas, out);
}

// The last two of `count` rows, since the others have been needed before. A cached image is far
// from the processor, which starts to read ahead too late in rows this short.
void prefetch_rows(const Pixels& pixels, const Rect& area, int first, int count) {
  constexpr int line = 64;
  for (int y = first + std::max(count - 2, 0); y < first + count; ++y) {
    for (int at = 0; at < 3 * area.width(); at += line)
      __builtin_prefetch(pixels.at(area.left, y) + at);
  }
}

FOR_EACH_CPU void resample(const Pixels& pixels, const Taps& across, const Taps& down,
                           const Rect& area, const Canvas& canvas, Band& narrowed, Band& finished) {
  const auto size = static_cast<int>(down.first.size());
  for (int top = 0; top < size; top += band) {
    const int rows = std::min(band, size - top);
    for (int row = 0; row < rows; ++row) {
      if (top + row + band < size)
        prefetch_rows(pixels, area, down.first[top + row + band], down.count);
      blend_down(pixels.at(area.left, down.first[top + row]), 3 * pixels.area().width(),
                 std::span(down.weights).subspan((top + row) * down.count, down.count),
                 narrowed.row(row));
    }
    if (canvas.pixel_stride == 1 && size % band == 0) {
      const std::ptrdiff_t start = top * canvas.row_stride;
      std::visit(
          [&](auto* data) { blend_into_planes(narrowed, area.left, across, canvas, data + start); },
          canvas.data);
      continue;
    }
    blend_across(narrowed, area.left, across, canvas, finished);
    for (int row = 0; row < rows; ++row) {
      const std::ptrdiff_t start = (top + row) * canvas.row_stride;
      std::visit([&](auto* data) { store_row(finished.row(row), canvas, data + start); },
                 canvas.data);
    }
  }
}

}  // namespace

Resampler::Resampler(const Rect& image, const Crop& crop, int shrink, int size)
    : across_(taps_for(crop.x, shrink, image.width(), size)),
      down_(taps_for(crop.y, shrink, image.height(), size)),
      is_transposed_(crop.is_transposed) {}

Rect Resampler::needed_area() const {
  const auto [left, right] = std::minmax(across_.first.front(), across_.first.back());
  const auto [top, bottom] = std::minmax(down_.first.front(), down_.first.back());
  return {left, top, right + across_.count, bottom + down_.count};
}

void Resampler::draw(const Pixels& pixels, Canvas canvas) const {
  if (is_transposed_) std::swap(canvas.row_stride, canvas.pixel_stride);
  const Rect area = needed_area();
  Band narrowed(area.width());
  Band finished(across_.first.size());
  resample(pixels, across_, down_, area, canvas, narrowed, finished);
}

}  // namespace inspan
