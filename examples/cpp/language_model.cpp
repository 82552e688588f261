// A small character-level language model, with most of what the Trainer offers: a loss over the
// tokens that are not padding, activation checkpointing, early stopping and TensorBoard.
//
//   inspan run -g 2 example_language_model TEXT_FILE OUT
//   tensorboard --logdir OUT
//
// Stop it at any time with inspan stop. The same command resumes.

#include <inspan/inspan.h>
#include <torch/nn.h>

#include <fstream>
#include <iostream>

namespace {

namespace nn = torch::nn;

constexpr std::int64_t context = 48;
constexpr std::int64_t width = 64;
constexpr std::int64_t padding = -100;  // the target that cross_entropy_loss ignores

struct LanguageModelImpl : nn::Module {
  LanguageModelImpl() {
    for (int i = 0; i < 2; ++i) {
      const auto options = nn::TransformerEncoderLayerOptions(width, 4).dim_feedforward(4 * width);
      blocks.emplace_back(
          register_module("block" + std::to_string(i), nn::TransformerEncoderLayer(options)));
    }
  }

  at::Tensor forward(const at::Tensor& bytes) {
    const at::Tensor future = at::full({context, context}, -INFINITY, bytes.device()).triu(1);
    at::Tensor x = (tokens(bytes) + places->weight).transpose(0, 1);
    for (const auto& block : blocks) x = inspan::recompute(block, x, future, at::Tensor());
    return head(x).permute({1, 2, 0});
  }

  nn::Embedding tokens = register_module("tokens", nn::Embedding(256, width));
  nn::Embedding places = register_module("places", nn::Embedding(context, width));
  nn::Linear head = register_module("head", nn::Linear(width, 256));
  std::vector<nn::TransformerEncoderLayer> blocks;
};
TORCH_MODULE(LanguageModel);

// Each line is a sample, and every tenth is for validation.
std::shared_ptr<inspan::Dataset> read_lines(const std::string& file, bool for_validation) {
  std::ifstream text(file);
  std::vector<std::int64_t> inputs;
  std::vector<std::int64_t> targets;
  std::string line;
  for (int number = 0; std::getline(text, line); ++number) {
    if ((number % 10 == 0) != for_validation) continue;
    line.insert(0, 1, '\n').push_back('\n');
    for (std::size_t at = 0; at < context; ++at) {
      const bool is_text = at + 1 < line.size();
      inputs.push_back(is_text ? static_cast<unsigned char>(line[at]) : 0);
      targets.push_back(is_text ? static_cast<unsigned char>(line[at + 1]) : padding);
    }
  }
  if (inputs.empty()) throw std::runtime_error(file + " needs at least two lines of text");
  return inspan::tensor_dataset(
      {at::tensor(inputs).view({-1, context}), at::tensor(targets).view({-1, context})});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: example_language_model TEXT_FILE OUT");
  const std::filesystem::path out = argv[2];
  const auto world = inspan::World::from_environment();
  torch::manual_seed(world.rank());
  const inspan::DistributedDataParallel model(LanguageModel(), world);
  inspan::FusedAdamW optimizer(model.parameters(), 3e-3);
  inspan::Loader training(read_lines(argv[1], false), world, {.batch_size = 32});
  inspan::Loader validation(read_lines(argv[1], true), world,
                            {.batch_size = 64, .evaluation = true});

  const auto loss = [&](const inspan::Batch& batch) {
    return at::cross_entropy_loss(model(batch.input()), batch.target());
  };
  const auto count_tokens = [](const inspan::Batch& batch) {
    return batch.target().ne(padding).sum().item<std::int64_t>();
  };
  const auto validate = [&] {
    const auto measure = [&](const inspan::Batch& batch) {
      return inspan::State{{"val_loss", loss(batch)}};
    };
    return inspan::evaluate(model.module(), validation, measure, {.count_terms = count_tokens});
  };
  inspan::Trainer trainer(
      model, optimizer, loss,
      {.epochs = 30,
       .accumulation = {.count_terms = count_tokens},
       .max_grad_norm = 1,
       .checkpoint_folder = out / "checkpoints",
       .validate = validate,
       .best = {.metric = "val_loss", .patience = 2, .file = out / "best.safetensors"},
       .tensorboard_folder = out});
  trainer.fit(training);
  if (world.rank() == 0)
    std::cerr << "the best model is that of epoch " << trainer.best().epoch << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
