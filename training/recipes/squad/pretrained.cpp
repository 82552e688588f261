#include "recipes/squad/pretrained.h"

#include "base/text.h"
#include "recipes/squad/tokenizer_files.h"

namespace inspan {
namespace {

constexpr const char* trained_with_key = "trained_with";
constexpr int trained_with_format = 1;

std::string checked_source(const std::string& given) {
  std::error_code ignored;
  if (std::filesystem::is_directory(given, ignored) || is_hub_name(given)) return given;
  if (std::filesystem::exists(given, ignored))
    throw UsageError("--model takes the model's folder, and {} is a file", given);
  // The hub sends these short names on to their owners.
  if (given.starts_with("bert-") && is_hub_name("owner/" + given)) return "google-bert/" + given;
  if (given.starts_with("distilbert-") && is_hub_name("owner/" + given))
    return "distilbert/" + given;
  throw UsageError(
      "--model {} is no folder, nor a hub name with its owner, such as "
      "google-bert/bert-base-uncased",
      given);
}

Json read_model_config(const std::string& source, Downloads downloads) {
  const auto file = find_model_part(source, "config.json", downloads);
  if (file) return read_json_object(*file);
  if (!is_hub_name(source)) throw UsageError("{} has no config.json, so it is no model", source);
  throw UsageError("{} is no folder here, and its config.json could not be had from the hub",
                   source);
}

BertConfig supported_config(const std::string& source, const Json& config) {
  try {
    return BertConfig(config);
  } catch (const Error& error) {
    throw UsageError("cannot use {}: {}", source, error.what());
  }
}

}  // namespace

Pretrained::Pretrained(const std::string& folder_or_hub_name, Downloads downloads)
    : source_(checked_source(folder_or_hub_name)),
      downloads_(downloads),
      config_json_(read_model_config(source_, downloads)),
      config_(supported_config(source_, config_json_)),
      tokenizer_(load_tokenizer(source_, config_json_, downloads)) {
  if (std::ssize(tokenizer_.vocabulary()) > config_.vocabulary) {
    throw UsageError("cannot use {}: its vocabulary has {} tokens, and its config.json only {}",
                     source_, tokenizer_.vocabulary().size(), config_.vocabulary);
  }
}

TrainedWith Pretrained::trained_with() const {
  const Json saved = config_json_.value(trained_with_key, Json());
  if (!saved.is_object()) return {};
  if (saved.value("format", Json(trained_with_format)) != trained_with_format)
    throw UsageError("{} is from a newer Inspan, which is needed to read it", source_);
  const auto count = [&](const char* key, std::int64_t otherwise) {
    const Json value = saved.value(key, Json());
    return value.is_number_unsigned() && value <= 1'000'000 ? value.get<std::int64_t>() : otherwise;
  };
  const WindowOptions usual;
  return {.has_unanswerable = saved.value("unanswerable", Json()) == true,
          .windowing = {count("max_seq_length", usual.length), count("doc_stride", usual.overlap)}};
}

std::string Pretrained::fingerprint() const {
  const WordRules& rules = tokenizer_.rules();
  const SpecialTokens& special = tokenizer_.special();
  return stable_hash(dump_json(
      {config_.layers, config_.heads, config_.padding_id, config_.activation, config_.norm_epsilon,
       config_.dropout, config_.attention_dropout, config_.head_dropout, rules.lowercase,
       rules.strip_accents, rules.split_chinese, special.unknown, special.first, special.separator,
       special.padding, tokenizer_.vocabulary()}));
}

std::shared_ptr<AnswerModel> Pretrained::load_model(std::optional<double> dropout) const {
  const auto file = find_model_part(source_, "model.safetensors", downloads_);
  if (!file) {
    throw UsageError(
        "{} has no model.safetensors{}\nsave_pretrained() of transformers makes one from a "
        "pytorch_model.bin or from shards",
        source_, is_hub_name(source_) ? ", or its download has failed" : "");
  }
  BertConfig config = config_;
  if (dropout) config.dropout = config.attention_dropout = *dropout;
  if (dropout && config.is_distilled) config.head_dropout = *dropout;
  const State weights = load_safetensors(*file);
  try {
    return std::make_shared<AnswerModel>(config, weights);
  } catch (const Error& error) {
    throw UsageError("{} is not the {} of its config.json: {}", file->string(), config.name(),
                     error.what());
  }
}

void Pretrained::save(const AnswerModel& model, const TrainedWith& trained_with,
                      const RunFolder& out) const {
  Json config = config_json_;
  // These speak of the weights and the last layer that it came with.
  for (const char* key : {"torch_dtype", "dtype", "_name_or_path", "transformers_version",
                          "id2label", "label2id", "num_labels", "_num_labels", "problem_type"})
    config.erase(key);
  config["model_type"] = lowercase(config_.name());
  config["architectures"] = {config_.is_distilled ? "DistilBertForQuestionAnswering"
                                                  : "BertForQuestionAnswering"};
  config[trained_with_key] = {{"format", trained_with_format},
                              {"unanswerable", trained_with.has_unanswerable},
                              {"max_seq_length", trained_with.windowing.length},
                              {"doc_stride", trained_with.windowing.overlap}};
  save_safetensors(state_of(model), out.path() / "model.safetensors");
  save_tokenizer(tokenizer_, config_, out);
  out.write("config.json", config);
}

}  // namespace inspan
