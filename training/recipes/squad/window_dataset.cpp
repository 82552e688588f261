#include "recipes/squad/window_dataset.h"

#include <ATen/Functions.h>

#include <algorithm>

namespace inspan {

WindowDataset::WindowDataset(QuestionSet questions, const WordPiece& tokenizer,
                             const WindowOptions& options)
    : set_(std::move(questions)), windows_(set_, tokenizer, options) {}

std::vector<std::int64_t> WindowDataset::lengths() const {
  std::vector<std::int64_t> lengths;
  for (const Window& window : windows_.all()) lengths.push_back(window.length());
  return lengths;
}

std::vector<at::Tensor> WindowDataset::load(const Share& share) const {
  const std::int64_t rows = std::ssize(share.indices);
  const at::Tensor ids = at::empty({rows, share.length}, at::kLong);
  const at::Tensor is_context = at::zeros({rows, share.length}, at::kBool);
  const at::Tensor is_token = at::zeros({rows, share.length}, at::kBool);
  std::vector<std::int64_t> places;
  for (std::int64_t row = 0; row < rows; ++row) {
    const Window& window = windows_.all().at(share.indices[row]);
    const std::int64_t at = row * share.length;
    windows_.write_ids(window, std::span(ids.data_ptr<std::int64_t>() + at, share.length));
    std::fill_n(is_token.data_ptr<bool>() + at, window.length(), true);
    std::fill_n(is_context.data_ptr<bool>() + at + window.context_at(),
                window.length() - window.context_at(), true);
    places.insert(places.end(), {window.answer_first, window.answer_last});
  }
  return {ids, is_context, is_token, at::tensor(places, at::kLong).view({rows, 2}),
          at::tensor(share.indices, at::kLong)};
}

}  // namespace inspan
