#pragma once

#include "models/bert_config.h"
#include "recipes/common/hub.h"
#include "recipes/common/run_folder.h"
#include "text/word_piece.h"

// A tokenizer as transformers stores it.
namespace inspan {

// From vocab.txt or else tokenizer.json, with the rules of tokenizer_config.json. Where no file
// says whether it is cased, the vocabulary does.
WordPiece load_tokenizer(const std::string& source, const Json& model_config, Downloads downloads);

void save_tokenizer(const WordPiece& tokenizer, const BertConfig& config, const RunFolder& out);

}  // namespace inspan
