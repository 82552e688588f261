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
  Taps taps{.count = std::min(static_cast<int>(std::ceil(2 * reach)), side)};
  taps.weights.resize(static_cast<std::size_t>(size) * taps.count);
  for (int i = 0; i < size; ++i) {
    const int place = stretch.is_reversed ? size - 1 - i : i;
    const double centre = (stretch.start / shrink) + ((place + 0.5) * step);
    const int first =
        std::clamp(static_cast<int>(std::floor(centre - reach + 0.5)), 0, side - taps.count);
    const auto weights = std::span(taps.weights).subspan(i * taps.count, taps.count);
    for (int tap = 0; tap < taps.count; ++tap)
      weights[tap] = std::max(1 - (std::abs(first + tap + 0.5 - centre) / reach), 0.0);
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

FOR_EACH_CPU void resample(const Pixels& pixels, const Taps& across, const Taps& down,
                           const Rect& area, const Canvas& canvas, Band& narrowed, Band& finished) {
  const auto size = static_cast<int>(down.first.size());
  for (int top = 0; top < size; top += band) {
    const int rows = std::min(band, size - top);
    for (int row = 0; row < rows; ++row) {
      blend_down(pixels.at(area.left, down.first[top + row]), 3 * pixels.area().width(),
                 std::span(down.weights).subspan((top + row) * down.count, down.count),
                 narrowed.row(row));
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
