#pragma once

#include "inspan/dataset.h"
#include "squad/windows.h"

namespace inspan {

// A file's questions as a model's inputs. A batch has three tensors of [rows, tokens], which are
// AnswerModel's inputs, then the answers' places, and then the windows' indices.
class WindowDataset final : public Dataset {
 public:
  WindowDataset(QuestionSet questions, const WordPiece& tokenizer, const WindowOptions& options);

  const QuestionSet& set() const { return set_; }
  const Windows& windows() const { return windows_; }
  // For the sampler, which says how far to pad.
  std::vector<std::int64_t> lengths() const;

  std::int64_t size() const override { return std::ssize(windows_.all()); }
  std::vector<at::Tensor> load(const Share& share) const override;

 private:
  QuestionSet set_;
  Windows windows_;
};

}  // namespace inspan
