#include "inspan/batch.h"

#include <algorithm>

#include "base/error.h"
#include "data/micro_batches.h"

namespace inspan {

Batch Batch::slice(std::int64_t start, std::int64_t end) const {
  if (start == 0 && end == size()) return *this;
  Batch part{.weight = weight * static_cast<double>(end - start) / static_cast<double>(size())};
  for (const auto& tensor : tensors) {
    const at::Tensor rows = tensor.narrow(0, start, end - start);
    // Views count their changes together, so a layer that works in place on one part would spoil
    // the graph of another.
    part.tensors.push_back(rows.requires_grad() ? rows : rows.variable_data());
  }
  return part;
}

void check_batch(const Batch& batch) {
  if (batch.tensors.empty() || batch.input().dim() == 0 || batch.size() == 0)
    throw Error("the batch is empty; a rank with nothing to do needs a filler of weight 0");
  for (const auto& tensor : batch.tensors) {
    if (tensor.dim() == 0 || tensor.size(0) != batch.size()) {
      throw Error("a batch of {} samples has a tensor of shape {}", batch.size(),
                  c10::str(tensor.sizes()));
    }
  }
}

std::vector<Batch> cut_evenly(const Batch& batch, std::int64_t parts) {
  check_batch(batch);
  parts = std::clamp<std::int64_t>(parts, 1, batch.size());
  std::vector<Batch> pieces;
  for (std::int64_t i = 0; i < parts; ++i)
    pieces.push_back(batch.slice(batch.size() * i / parts, batch.size() * (i + 1) / parts));
  return pieces;
}

}  // namespace inspan
