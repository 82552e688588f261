// The fuzz targets on a fixed series of damaged seeds, as part of the ordinary tests.

#include <array>
#include <random>

#include <gtest/gtest.h>

#include "targets.h"

namespace inspan {
namespace {

std::string damaged(const std::vector<std::string>& seeds, std::mt19937& random) {
  constexpr std::array extremes{"-",
                                "0",
                                "1e308",
                                "1e-320",
                                "9223372036854775807",
                                "nan",
                                "18446744073709551616",
                                "null",
                                "[",
                                "\"",
                                "\n",
                                "\xff",
                                "\x1b["};
  const auto below = [&](std::size_t count) { return random() % count; };
  std::string text = seeds[below(seeds.size())];
  for (std::size_t changes = 1 + below(4); changes > 0; --changes) {
    const std::string& other = seeds[below(seeds.size())];
    const std::array<std::string, 4> pieces{"", std::string(1, static_cast<char>(random())),
                                            extremes.at(below(extremes.size())),
                                            other.substr(below(other.size()))};
    const std::size_t at = below(text.size() + 1);
    const std::size_t removed = below(3);
    text.replace(at, removed, pieces.at(below(pieces.size())));
  }
  return text;
}

class DamagedInput : public testing::TestWithParam<std::size_t> {};

TEST_P(DamagedInput, IsRefusedOrKeepsTheProperties) {
  const FuzzTarget& target = fuzz_targets()[GetParam()];
  std::vector<std::string> inputs = target.seeds;
  std::mt19937 random(GetParam());
  while (inputs.size() < 2000) inputs.push_back(damaged(target.seeds, random));
  for (const std::string& input : inputs)
    ASSERT_NO_THROW(target.run(input)) << testing::PrintToString(input);
}

INSTANTIATE_TEST_SUITE_P(Parsers, DamagedInput,
                         testing::Range(std::size_t{0}, fuzz_targets().size()),
                         [](const auto& test) { return fuzz_targets()[test.param].name; });

}  // namespace
}  // namespace inspan
