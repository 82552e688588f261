#include "images/image_cache.h"

#include <gtest/gtest.h>

namespace inspan {
namespace {

TEST(ImageCache, KeepsDecodedImagesByScaleAsFarAsItsBytesGo) {
  const auto pixels = std::make_shared<const Pixels>(Rect{.right = 100, .bottom = 100});
  ImageCache cache(89'999);
  for (int index = 0; index < 3; ++index) cache.offer(index, 2, pixels);
  EXPECT_EQ(cache.pixels(0, 2), pixels);
  EXPECT_EQ(cache.pixels(1, 2), pixels);
  EXPECT_EQ(cache.pixels(2, 2), nullptr);
  EXPECT_EQ(cache.pixels(0, 1), nullptr);
  EXPECT_TRUE(cache.has_room_for({.right = 90, .bottom = 100}));
}

}  // namespace
}  // namespace inspan
