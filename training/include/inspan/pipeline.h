#pragma once

#include <torch/nn/modules/container/sequential.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "inspan/batch.h"
#include "inspan/data_parallel.h"
#include "inspan/grad_scaler.h"

namespace inspan {

// Returns the mean loss over a batch's samples, given the output of the last stage. The batch is on
// the last stage's device.
using Criterion = std::function<at::Tensor(const at::Tensor& output, const Batch&)>;

struct PipelineOptions {
  // The number of stages. With 0, there is one stage per rank. With fewer stages than ranks, the
  // ranks form several pipelines, which are data-parallel replicas of each other.
  int stages = 0;
  // The number of micro-batches that each pipeline runs per step. With more, the stages spend less
  // of their time idle.
  std::int64_t micro_batches = 8;
  // For each stage after the first, the index of its first layer. By default, the model is cut so
  // that the stages have about equally many parameters.
  std::vector<std::size_t> cuts;
  TermCount count_terms;
  DataParallelOptions data_parallel;
};

// Pipeline parallelism: consecutive layers run on consecutive ranks, and each stage passes one
// tensor to the next. The constructors and every call that takes data are collectives. All stages
// of one pipeline must be given the same batch, so pass replicas() as the Loader's world.
class Pipeline {
 public:
  // Keeps this rank's layers of `model`, and moves only those to the device.
  Pipeline(const torch::nn::Sequential& model, const World& world,
           const PipelineOptions& options = {});
  // For a model too large for one rank to build whole: each rank builds only its own stage.
  Pipeline(const std::function<torch::nn::Sequential(int stage)>& make_stage, const World& world,
           const PipelineOptions& options = {});

  const World& world() const { return world_; }
  // The ranks of this pipeline. A rank's number in this world is the number of its stage.
  const World& stages() const { return stages_; }
  // The ranks that hold the same stage as this rank, one in each pipeline.
  const World& replicas() const { return replica_.world(); }
  const PipelineOptions& options() const { return options_; }
  // This rank's layers, under the names that they have in the whole model.
  torch::nn::Module& module() const { return replica_.module(); }
  const std::vector<at::Tensor>& parameters() const { return replica_.parameters(); }

  // Has the same contract as Accumulator::forward_backward. Each stage alternates forward and
  // backward passes (1F1B), so it holds the activations of at most as many micro-batches as there
  // are stages. The loss is returned on every stage.
  at::Tensor forward_backward(const Batch& batch, const Criterion& criterion,
                              const GradScaler* scaler = nullptr);
  // Runs the model without gradients, and returns the output on every stage. Replicas of the
  // pipeline do not wait for each other.
  at::Tensor forward(const at::Tensor& input);

  // Every rank must call this. It returns the whole model's weights on rank 0, and an empty State
  // on the other ranks.
  State gather_weights() const;

 private:
  World world_;
  World stages_;
  torch::nn::Sequential layers_;
  Replica replica_;
  PipelineOptions options_;
};

}  // namespace inspan
