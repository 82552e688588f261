#pragma once

#include <torch/torch.h>

#include <filesystem>
#include <functional>
#include <string>

#include <gmock/gmock.h>

#include "inspan/inspan.h"

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<std::exception>(testing::HasSubstr(text)))

namespace inspan::test {

using Work = std::function<void(const World&)>;

// Under a launcher, runs `test` on that world, whatever its back end. Else it runs on 1, 2, 3 and 4
// threads: each with a GPU as far as there are GPUs, and on the CPU where there is none.
void on_each_world(const Work& test);
// On CPU threads, for what is particular to shared memory or needs that many ranks.
void on_threads(int ranks, const Work& test,
                std::chrono::milliseconds timeout = std::chrono::minutes(2));

// From a generator of its own, since ranks that are threads share the global one.
at::Tensor noise(at::IntArrayRef shape, int seed);
// 6 inputs and 2 outputs, in 7 layers.
torch::nn::Sequential perceptron(int seed = 0);
std::shared_ptr<Dataset> regression_data(std::int64_t samples);
at::Tensor squared_error(const at::Tensor& output, const Batch& batch);

// Entries that `actual` lacks are passed over, as for a stage.
void expect_close(const State& actual, const State& expected, double tolerance = 1e-5);
void expect_same_on_all_ranks(const at::Tensor& tensor, const World& world);

// The operators that `work` calls on this thread, without those that they call in turn.
std::vector<std::string> operators_in(const std::function<void()>& work);

// A new folder, which all ranks of a world agree on.
class Scratch {
 public:
  explicit Scratch(const World& world = {});
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path path;

 private:
  bool is_owner_;
};

// What the system tests start as ranks. Returns the exit status.
int run_rank_program(const std::vector<std::string>& arguments);

// Some of those programs. The first two write loaded.safetensors, and print JSON about it.
// "read-images FOLDER" reads each file whole.
void read_images(const World& world, const std::vector<std::string>& arguments);
// "load-images FOLDER JSON" runs a loader with the options in JSON.
void load_images(const World& world, const std::vector<std::string>& arguments);

// "tokens VOCABULARY cased|uncased TEXTS" prints a line of ids and offsets for each text.
void print_tokens(const World& world, const std::vector<std::string>& arguments);
// "batches VOCABULARY FILE JSON" prints the windows of a SQuAD file, and their batches.
void print_batches(const World& world, const std::vector<std::string>& arguments);
// "gradients MODEL" turns inputs.safetensors into results.safetensors.
void save_gradients(const World& world, const std::vector<std::string>& arguments);

}  // namespace inspan::test
