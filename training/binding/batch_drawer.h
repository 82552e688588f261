#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "images/image_reader.h"

namespace inspan {

struct BatchOrder {
  std::vector<std::int64_t> indices;
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  // The caller's memory, with room for every sample. It is written until the batch has ended.
  std::variant<float*, std::uint8_t*> images;
  std::int64_t* labels = nullptr;
};

struct DrawerState;
struct BatchState;

// A batch that has been ordered. It may outlive its drawer.
class BatchTicket {
 public:
  BatchTicket(std::shared_ptr<DrawerState> drawer, std::shared_ptr<BatchState> batch)
      : drawer_(std::move(drawer)), batch_(std::move(batch)) {}

  // Once the batch has ended, how many samples it has: those that are usable, moved to the front.
  // It throws what the first failing sample threw.
  std::optional<std::int64_t> wait(std::chrono::milliseconds limit) const;
  // The batch ends once the samples that are under way have.
  void cancel() const;

 private:
  std::shared_ptr<DrawerState> drawer_;
  std::shared_ptr<BatchState> batch_;
};

// Fills batches on threads of its own. They all work on the oldest batch, sample by sample, so the
// first batch comes soon and few have to be in memory. Nothing ever waits for a thread to end,
// since it may be stuck on a dead file server.
class BatchDrawer {
 public:
  BatchDrawer(ImageFolder folder, const ImageOptions& options);
  BatchDrawer(const BatchDrawer&) = delete;
  BatchDrawer& operator=(const BatchDrawer&) = delete;
  ~BatchDrawer();

  const ImageReader& reader() const;
  void add_threads(int count) const;
  BatchTicket order(BatchOrder order) const;

 private:
  std::shared_ptr<DrawerState> state_;
};

}  // namespace inspan
