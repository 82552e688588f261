#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "models/bert.h"
#include "recipes/hub.h"
#include "recipes/run_folder.h"
#include "text/word_piece.h"

namespace inspan {

// A model folder of transformers, with a BERT or a DistilBERT in it.
class Pretrained {
 public:
  // All but the weights, which are large. Throws for another architecture.
  Pretrained(const std::string& folder_or_hub_name, Downloads downloads);

  const std::string& source() const { return source_; }
  const BertConfig& config() const { return config_; }
  const WordPiece& tokenizer() const { return tokenizer_; }
  // Whether it was trained here, on a file with unanswerable questions.
  bool knows_unanswerable() const;

  // `dropout` replaces all of the config's.
  std::shared_ptr<AnswerModel> load_model(std::optional<double> dropout) const;
  void save(const AnswerModel& model, bool knows_unanswerable, const RunFolder& out) const;

 private:
  std::string source_;
  Downloads downloads_;
  Json config_json_;
  BertConfig config_;
  WordPiece tokenizer_;
};

}  // namespace inspan
