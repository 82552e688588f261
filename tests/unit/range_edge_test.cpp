#include "tuning/search/range_edge.h"

#include "support.h"

namespace inspan {
namespace {

std::string advice(const std::string& range, const std::vector<double>& best_first) {
  const auto edge = find_edge(space_of({range}).front(), best_first);
  return edge ? edge->next.describe() : "none";
}

TEST(RangeEdge, TheNextRangeIsAsWideWithTheEdgeInItsMiddle) {
  EXPECT_EQ(advice("loguniform(1e-4,1e-2)", {1e-2, 9e-3, 7e-3, 1e-3, 1e-4}),
            "loguniform(0.001,0.1)");
  EXPECT_EQ(advice("int(2,10,2)", {10, 10, 8, 4, 2}), "int(6,14,2)");
  EXPECT_EQ(advice("uniform(-1,1)", {-1, -0.9, -0.8, 0, 1}), "uniform(-2,0)");
}

TEST(RangeEdge, APositiveParameterStaysPositive) {
  EXPECT_EQ(advice("uniform(0.1,0.9)", {0.1, 0.12, 0.2, 0.5, 0.9}), "uniform(0.01,0.5)");
  EXPECT_EQ(advice("int(1,9)", {1, 1, 2, 5, 9}), "none");
}

TEST(RangeEdge, AWinnerThatIsAloneAtTheEdgeOrInsideGetsNoAdvice) {
  EXPECT_EQ(advice("uniform(0,1)", {0.99, 0.1, 0.5, 0.8, 0.3}), "none");
  EXPECT_EQ(advice("uniform(0,1)", {0.8, 0.82, 0.78, 1, 0.3}), "none");
}

}  // namespace
}  // namespace inspan
