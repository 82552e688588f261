#include "support.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/record_function.h>

#include <cstdlib>

#include "comm/bytes.h"

namespace inspan::test {

void on_each_world(const Work& test) {
  static const World launched = World::from_environment({.timeout = std::chrono::minutes(2)});
  if (launched.size() > 1) return test(launched);
  const int most = launched.device().is_cpu() ? 4 : std::min<int>(4, torch::cuda::device_count());
  for (int ranks = 1; ranks <= most; ++ranks) {
    run_on_threads(ranks,
                   [&](const World& world) {
                     SCOPED_TRACE(testing::Message() << "rank " << world.rank() << " of " << ranks);
                     test(world);
                   },
                   {.timeout = std::chrono::minutes(2)});
  }
}

void on_threads(int ranks, const Work& test, std::chrono::milliseconds timeout) {
  run_on_threads(ranks, test, {.timeout = timeout, .cpu = true});
}

at::Tensor noise(at::IntArrayRef shape, int seed) {
  return at::randn(shape, at::detail::createCPUGenerator(seed));
}

torch::nn::Sequential perceptron(int seed) {
  using torch::nn::Linear;
  using torch::nn::Tanh;
  torch::nn::Sequential model(Linear(6, 9), Tanh(), Linear(9, 7), Tanh(), Linear(7, 8), Tanh(),
                              Linear(8, 2));
  for (const auto& parameter : model->parameters())
    parameter.detach().copy_(0.4 * noise(parameter.sizes(), seed++));
  return model;
}

std::shared_ptr<Dataset> regression_data(std::int64_t samples) {
  const at::Tensor inputs = noise({samples, 6}, 100);
  return tensor_dataset({inputs, inputs.matmul(noise({6, 2}, 101)).sin()});
}

at::Tensor squared_error(const at::Tensor& output, const Batch& batch) {
  return torch::mse_loss(output, batch.target());
}

void expect_close(const State& actual, const State& expected, double tolerance) {
  for (const auto& [name, tensor] : actual) {
    ASSERT_TRUE(expected.contains(name)) << name;
    EXPECT_LE((tensor.cpu() - expected.at(name).cpu()).abs().max().item<double>(), tolerance)
        << name;
  }
}

void expect_same_on_all_ranks(const at::Tensor& tensor, const World& world) {
  const at::Tensor all = world.all_gather(tensor.reshape(-1).view(at::kByte));
  EXPECT_TRUE(all.equal(all[0].expand_as(all)));
}

std::vector<std::string> operators_in(const std::function<void()>& work) {
  static thread_local std::vector<std::string> names;
  static thread_local int depth = 0;
  const auto enter = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    if (depth++ == 0) names.emplace_back(call.name());
    return nullptr;
  };
  const auto leave = [](const at::RecordFunction&, at::ObserverContext*) { --depth; };
  const auto handle = at::addThreadLocalCallback(
      at::RecordFunctionCallback(enter, leave).scopes({at::RecordScope::FUNCTION}));
  work();
  at::removeCallback(handle);
  return std::exchange(names, {});
}

Scratch::Scratch(const World& world) : is_owner_(world.rank() == 0) {
  std::string name = std::filesystem::temp_directory_path() / "inspan-test-XXXXXX";
  path = broadcast_bytes(world, is_owner_ ? mkdtemp(name.data()) : "");
}

Scratch::~Scratch() {
  std::error_code ignored;
  if (is_owner_) std::filesystem::remove_all(path, ignored);
}

}  // namespace inspan::test

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  return argc > 1 ? inspan::test::run_rank_program({argv + 1, argv + argc}) : RUN_ALL_TESTS();
}
