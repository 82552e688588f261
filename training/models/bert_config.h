#pragma once

#include <cstdint>
#include <string>

#include "base/json.h"

namespace inspan {

// The shape of a BERT or a DistilBERT.
struct BertConfig {
  // From Hugging Face's config.json. Throws for another architecture, with its name.
  explicit BertConfig(const Json& config);

  bool is_distilled = false;
  std::int64_t vocabulary = 0;
  std::int64_t positions = 0;
  std::int64_t token_types = 0;  // DistilBERT has none
  std::int64_t padding_id = 0;   // -1 for none
  std::int64_t width = 0;
  std::int64_t inner_width = 0;
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::string activation;
  double norm_epsilon = 0;
  double initial_deviation = 0;
  double dropout = 0;
  double attention_dropout = 0;
  double head_dropout = 0;

  std::string name() const { return is_distilled ? "DistilBERT" : "BERT"; }
};

}  // namespace inspan
