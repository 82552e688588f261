#include "transport/reduction.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <type_traits>

#include "base/for_each_cpu.h"

namespace inspan {
namespace {

struct Operands {
  std::span<const std::byte* const> sources;
  std::byte* out = nullptr;
  std::byte* copy = nullptr;
  std::size_t count = 0;
};

// Stored as `T`, and combined as `Wide`.
template <typename T, typename Wide, typename Op>
void fold_with(const Operands& operands, Op op, Wide scale) {
  // Small enough that the sources are read side by side, which keeps all their prefetches going.
  constexpr std::size_t block = 512 / sizeof(Wide);
  const auto sources = operands.sources;
  const auto fold_block = [&](std::size_t start, auto count) {
    const auto source = [&](std::size_t k) {
      return reinterpret_cast<const T*>(sources[k]) + start;
    };
    std::array<Wide, block> total;
    const T* first = source(0);
    const T* second = source(1);
    for (std::size_t i = 0; i < count; ++i) total[i] = op(Wide(first[i]), Wide(second[i]));
    for (std::size_t k = 2; k < sources.size(); ++k) {
      const T* next = source(k);
      for (std::size_t i = 0; i < count; ++i) total[i] = op(total[i], Wide(next[i]));
    }
    for (std::byte* target : {operands.out, operands.copy}) {
      if (target == nullptr) continue;
      T* out = reinterpret_cast<T*>(target) + start;
      for (std::size_t i = 0; i < count; ++i)
        out[i] = std::is_floating_point_v<Wide> ? T(total[i] * scale) : T(total[i]);
    }
  };
  std::size_t start = 0;
  for (; start + block <= operands.count; start += block)
    fold_block(start, std::integral_constant<std::size_t, block>());
  fold_block(start, operands.count - start);
}

// Sums and products are taken as `Wrapping`, since signed overflow is undefined.
template <typename T, typename Wide = T, typename Wrapping = Wide>
void fold(const Operands& operands, Reduce op) {
  // A NaN wins, as in torch.min and torch.max.
  const auto least = [](Wide a, Wide b) { return a < b || a != a ? a : b; };  // NOLINT(misc-*)
  const auto most = [](Wide a, Wide b) { return a > b || a != a ? a : b; };   // NOLINT(misc-*)
  const auto ranks = static_cast<double>(operands.sources.size());
  switch (op) {
    case Reduce::sum:
    case Reduce::mean:
      return fold_with<T, Wrapping>(operands, std::plus(),
                                    static_cast<Wrapping>(op == Reduce::mean ? 1 / ranks : 1));
    case Reduce::product:
      return fold_with<T, Wrapping>(operands, std::multiplies(), 1);
    case Reduce::min:
      return fold_with<T, Wide>(operands, least, 1);
    case Reduce::max:
      return fold_with<T, Wide>(operands, most, 1);
  }
}

FOR_EACH_CPU void fold_any(const Operands& operands, Element type, Reduce op) {
  switch (type) {
    case Element::float32:
      return fold<float>(operands, op);
    case Element::float64:
      return fold<double>(operands, op);
    case Element::float16:
      return fold<c10::Half, float>(operands, op);
    case Element::bfloat16:
      return fold<c10::BFloat16, float>(operands, op);
    case Element::int8:
      return fold<std::int8_t, std::int8_t, std::uint8_t>(operands, op);
    case Element::uint8:
    case Element::boolean:
      return fold<std::uint8_t>(operands, op);
    case Element::int32:
      return fold<std::int32_t, std::int32_t, std::uint32_t>(operands, op);
    case Element::int64:
      return fold<std::int64_t, std::int64_t, std::uint64_t>(operands, op);
  }
}

}  // namespace

std::size_t size_of(Element type) {
  constexpr std::array<std::size_t, 9> sizes{4, 8, 2, 2, 1, 1, 4, 8, 1};
  return sizes.at(static_cast<std::size_t>(type));
}

std::string_view name_of(Element type) {
  constexpr std::array names{"float32", "float64", "float16", "bfloat16", "int8",
                             "uint8",   "int32",   "int64",   "bool"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view name_of(Reduce op) {
  constexpr std::array names{"sum", "mean", "product", "min", "max"};
  return names.at(static_cast<std::size_t>(op));
}

void combine_elements(std::span<const std::byte* const> sources, std::byte* out, std::byte* copy,
                      std::size_t count, Element type, Reduce op) {
  if (sources.size() == 1) {
    for (std::byte* target : {out, copy}) {
      if (target != nullptr) std::memmove(target, sources[0], count * size_of(type));
    }
    return;
  }
  // As in NCCL, a sum of truth values is "any".
  if (type == Element::boolean && op == Reduce::sum) op = Reduce::max;
  fold_any({.sources = sources, .out = out, .copy = copy, .count = count}, type, op);
}

}  // namespace inspan
