#pragma once

#include <torch/nn/module.h>

#include "inspan/state.h"
#include "models/bert_config.h"

namespace inspan {

// BERT or DistilBERT with a last layer that marks an answer. Its parameters have the names that
// they have in transformers.
class AnswerModel : public torch::nn::Module {
 public:
  // It takes over the tensors, which may have old names or no prefix. Throws for one that is
  // missing or has another shape, but draws the last layer at random if there is none.
  AnswerModel(BertConfig config, const State& weights);

  // Each input is [rows, tokens], and `is_token` is false for padding. Returns [2, rows, tokens]:
  // the logits of the answer's start and of its end.
  at::Tensor forward(const at::Tensor& ids, const at::Tensor& is_context,
                     const at::Tensor& is_token) const;

  bool has_new_head() const { return has_new_head_; }
  // The weights' tensors that are part of the encoder, and yet not in the config.
  const std::vector<std::string>& unused() const { return unused_; }

 private:
  struct Affine {
    at::Tensor weight;
    at::Tensor bias;
  };
  struct Layer {
    Affine query, key, value, mix, attention_norm, up, down, norm;
  };

  at::Tensor adopt(State& weights, const std::string& name, at::IntArrayRef shape);
  Affine adopt_affine(State& weights, const std::string& name, at::IntArrayRef shape);
  void adopt_layer(State& weights, std::int64_t index);

  at::Tensor normalize(const at::Tensor& x, const Affine& norm) const;
  at::Tensor attend(const at::Tensor& x, const at::Tensor& mask, const Layer& layer) const;
  at::Tensor feed_forward(const at::Tensor& x, const Layer& layer) const;

  BertConfig config_;
  std::string prefix_;
  at::Tensor words_, positions_, token_types_;
  Affine embedding_norm_;
  std::vector<Layer> layers_;
  Affine head_;
  bool has_new_head_ = false;
  std::vector<std::string> unused_;
};

// The mean cross-entropy of starts and ends. `places` is [rows, 2].
at::Tensor answer_loss(const at::Tensor& logits, const at::Tensor& places);

}  // namespace inspan
