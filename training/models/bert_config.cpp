#include "models/bert_config.h"

#include "base/error.h"
#include "base/text.h"

namespace inspan {
namespace {

std::string word_in(const Json& config, const char* key, const std::string& otherwise) {
  const Json value = config.value(key, Json());
  return value.is_null() ? otherwise : value.is_string() ? value.get<std::string>() : value.dump();
}

std::int64_t count_in(const Json& config, const char* key, std::int64_t otherwise,
                      std::int64_t least = 1) {
  const Json value = config.value(key, Json(otherwise));
  if (!value.is_number_integer() || value < least || value > 100'000'000)
    throw Error("\"{}\" cannot be {}", key, dump_json(value));
  return value.get<std::int64_t>();
}

double fraction_in(const Json& config, const char* key, double otherwise) {
  const Json value = config.value(key, Json(otherwise));
  if (!value.is_number() || value < 0 || value >= 1)
    throw Error("\"{}\" must be from 0 and below 1 (got {})", key, dump_json(value));
  return value.get<double>();
}

// Google's own files are older than "model_type".
std::string type_in(const Json& config) {
  const Json named = config.value("architectures", Json());
  std::string guess = config.contains("type_vocab_size") ? "bert"
                      : config.contains("n_layers")      ? "distilbert"
                                                         : word_in(config, "architecture", "");
  if (named.is_array() && !named.empty() && named[0].is_string()) {
    guess = lowercase(named[0].get<std::string>());
    guess = guess.substr(0, std::min(guess.find("for"), guess.find("model")));
  }
  return word_in(config, "model_type", guess);
}

void check_architecture(const Json& config, const std::string& type) {
  if (!is_one_of(type, "bert distilbert") || type.empty()) {
    throw Error("its architecture is {}, and only bert and distilbert are supported",
                type.empty() ? "not named" : type);
  }
  if (const auto kind = word_in(config, "position_embedding_type", "absolute"); kind != "absolute")
    throw Error("its position embeddings are {}, and only absolute ones are supported", kind);
  if (config.value("is_decoder", Json()) == true)
    throw Error("it is a decoder, and only encoders are supported");
  if (config.contains("auto_map"))
    throw Error("its architecture is in code of its own (\"auto_map\"), which is not supported");
}

}  // namespace

BertConfig::BertConfig(const Json& config) {
  const std::string type = type_in(config);
  check_architecture(config, type);
  is_distilled = type == "distilbert";
  const auto key = [&](const char* in_bert, const char* in_distilbert) {
    return is_distilled ? in_distilbert : in_bert;
  };
  vocabulary = count_in(config, "vocab_size", 30522);
  positions = count_in(config, "max_position_embeddings", 512);
  token_types = is_distilled ? 0 : count_in(config, "type_vocab_size", 2);
  padding_id = config.value("pad_token_id", Json(0)).is_null()
                   ? -1
                   : count_in(config, "pad_token_id", 0, /*least=*/0);
  width = count_in(config, key("hidden_size", "dim"), 768);
  inner_width = count_in(config, key("intermediate_size", "hidden_dim"), 3072);
  layers = count_in(config, key("num_hidden_layers", "n_layers"), is_distilled ? 6 : 12);
  heads = count_in(config, key("num_attention_heads", "n_heads"), 12);
  activation = word_in(config, key("hidden_act", "activation"), "gelu");
  norm_epsilon = is_distilled ? 1e-12 : fraction_in(config, "layer_norm_eps", 1e-12);
  initial_deviation = fraction_in(config, "initializer_range", 0.02);
  dropout = fraction_in(config, key("hidden_dropout_prob", "dropout"), 0.1);
  attention_dropout =
      fraction_in(config, key("attention_probs_dropout_prob", "attention_dropout"), 0.1);
  head_dropout = is_distilled ? fraction_in(config, "qa_dropout", 0.1) : 0;

  if (width % heads != 0) throw Error("a width of {} does not divide into {} heads", width, heads);
  if (padding_id >= vocabulary) throw Error("\"pad_token_id\" cannot be {}", padding_id);
  if (!is_one_of(activation, "gelu gelu_new gelu_pytorch_tanh relu"))
    throw Error("its activation is {}, and only gelu, gelu_new and relu are supported", activation);
}

}  // namespace inspan
