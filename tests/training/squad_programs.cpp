// Programs through which the system tests hold question answering against transformers.

#include <iostream>

#include "models/bert.h"
#include "squad/windows.h"
#include "support.h"

namespace inspan::test {
namespace {

std::string content_of(const Path& file) {
  return read_whole_file(file).value_or("");
}

WordPiece tokenizer_from(const Path& vocabulary, bool is_uncased) {
  return {vocabulary_in(content_of(vocabulary)),
          {.lowercase = is_uncased, .strip_accents = is_uncased}};
}

}  // namespace

void print_tokens(const World& /*world*/, const std::vector<std::string>& arguments) {
  const auto tokenizer = tokenizer_from(arguments.at(1), arguments.at(2) == "uncased");
  for (const auto& text : parse_json(content_of(arguments.at(3)))) {
    for (const Token& token : tokenizer.encode(text.get<std::string>()))
      std::cout << token.id << ' ' << token.origin.begin << ' ' << token.origin.end << ' ';
    std::cout << '\n';
  }
}

void print_batches(const World& world, const std::vector<std::string>& arguments) {
  const Json given = parse_json(arguments.at(3));
  const Windows windows(read_questions(arguments.at(2)), tokenizer_from(arguments.at(1), true),
                        {.length = given.at("length"), .overlap = given.at("stride")});
  Json printed;
  std::vector<std::int64_t> sizes;
  for (const Window& window : windows.all()) {
    std::vector<std::int64_t> ids(sizes.emplace_back(window.length()));
    windows.write_ids(window, ids);
    printed["windows"].push_back({ids, {window.answer_first, window.answer_last}});
  }
  DistributedSampler sampler(std::ssize(sizes), world,
                             {.batch_size = given.value("batch", 1), .lengths = sizes});
  while (sampler.epoch() < given.value("epochs", 0))
    printed["batches"].push_back(sampler.next().indices);
  std::cout << dump_json(printed);
}

void save_gradients(const World& /*world*/, const std::vector<std::string>& arguments) {
  const Path folder = arguments.at(1);
  AnswerModel model(BertConfig(parse_json(content_of(folder / "config.json"))),
                    load_safetensors(folder / "model.safetensors"));
  model.eval();
  const State inputs = load_safetensors("inputs.safetensors");
  State results{{"logits", model.forward(inputs.at("ids"), inputs.at("types"), inputs.at("mask"))}};
  answer_loss(results["logits"], inputs.at("places")).backward();
  for (const auto& entry : model.named_parameters()) results[entry.key()] = entry->grad();
  for (const auto& [name, tensor] : state_of(model)) {
    if (name.starts_with("qa_outputs")) results["value." + name] = tensor;
  }
  save_safetensors(results, "results.safetensors");
}

}  // namespace inspan::test
