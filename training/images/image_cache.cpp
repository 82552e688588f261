#include "images/image_cache.h"

namespace inspan {
namespace {

// What the containers and malloc take for an entry.
constexpr std::size_t entry_overhead = 192;

std::size_t cost_of(const Rect& area) {
  return area.rgb_bytes() + entry_overhead;
}

}  // namespace

std::shared_ptr<const ImageFile> ImageCache::file(std::int64_t index) const {
  const std::scoped_lock lock(mutex_);
  const auto found = files_.find(index);
  return found == files_.end() ? nullptr : found->second;
}

std::shared_ptr<const Pixels> ImageCache::pixels(std::int64_t index, int shrink) const {
  const std::scoped_lock lock(mutex_);
  const auto found = decoded_.find({index, shrink});
  return found == decoded_.end() ? nullptr : found->second;
}

bool ImageCache::has_room_for(const Rect& area) const {
  const std::scoped_lock lock(mutex_);
  return cost_of(area) <= room_;
}

void ImageCache::offer(std::int64_t index, const std::shared_ptr<const ImageFile>& file) {
  const std::scoped_lock lock(mutex_);
  const std::size_t cost = file->size() + entry_overhead;
  if (cost > room_ + decoded_bytes_ || !files_.try_emplace(index, file).second) return;
  while (room_ < cost) {
    const std::size_t freed = cost_of(decoded_.begin()->second->area());
    decoded_.erase(decoded_.begin());
    decoded_bytes_ -= freed;
    room_ += freed;
  }
  room_ -= cost;
}

void ImageCache::offer(std::int64_t index, int shrink,
                       const std::shared_ptr<const Pixels>& pixels) {
  const std::scoped_lock lock(mutex_);
  const std::size_t cost = cost_of(pixels->area());
  if (cost > room_ || !decoded_.try_emplace({index, shrink}, pixels).second) return;
  decoded_bytes_ += cost;
  room_ -= cost;
}

}  // namespace inspan
