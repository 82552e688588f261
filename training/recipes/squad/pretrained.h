#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "models/bert.h"
#include "recipes/common/hub.h"
#include "recipes/common/run_folder.h"
#include "squad/windows.h"

namespace inspan {

// What a model was trained with here, and so what it expects when it predicts.
struct TrainedWith {
  bool has_unanswerable = false;
  WindowOptions windowing;
};

// A model folder of transformers, with a BERT or a DistilBERT in it.
class Pretrained {
 public:
  // All but the weights, which are large. Throws for another architecture.
  Pretrained(const std::string& folder_or_hub_name, Downloads downloads);

  const std::string& source() const { return source_; }
  const BertConfig& config() const { return config_; }
  const WordPiece& tokenizer() const { return tokenizer_; }
  // The defaults, for a model from elsewhere.
  TrainedWith trained_with() const;
  // Of all that shapes its results, but for the weights.
  std::string fingerprint() const;

  // `dropout` replaces all of the config's.
  std::shared_ptr<AnswerModel> load_model(std::optional<double> dropout) const;
  void save(const AnswerModel& model, const TrainedWith& trained_with, const RunFolder& out) const;

 private:
  std::string source_;
  Downloads downloads_;
  Json config_json_;
  BertConfig config_;
  WordPiece tokenizer_;
};

}  // namespace inspan
