#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "images/image_file.h"

namespace inspan {

// Files and decoded images by their index, for any thread. Files push decoded images out, as they
// are a tenth of the size and spare the storage. Nothing else is ever replaced: each epoch reads
// all images once, so what came first is as useful as any.
class ImageCache {
 public:
  explicit ImageCache(std::size_t bytes) : room_(bytes) {}

  // Both are null if it is not there.
  std::shared_ptr<const ImageFile> file(std::int64_t index) const;
  std::shared_ptr<const Pixels> pixels(std::int64_t index, int shrink) const;

  bool has_room_for(const Rect& area) const;
  void offer(std::int64_t index, const std::shared_ptr<const ImageFile>& file);
  void offer(std::int64_t index, int shrink, const std::shared_ptr<const Pixels>& pixels);

 private:
  mutable std::mutex mutex_;
  std::size_t room_;
  std::size_t decoded_bytes_ = 0;
  std::unordered_map<std::int64_t, std::shared_ptr<const ImageFile>> files_;
  std::map<std::pair<std::int64_t, int>, std::shared_ptr<const Pixels>> decoded_;
};

}  // namespace inspan
