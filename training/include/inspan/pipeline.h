#pragma once

#include <torch/nn/modules/container/sequential.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "inspan/batch.h"
#include "inspan/data_parallel.h"
#include "inspan/grad_scaler.h"

namespace inspan {

// The mean loss of a batch's samples, from the last stage's output. The batch is on its device.
using Criterion = std::function<at::Tensor(const at::Tensor& output, const Batch&)>;

struct PipelineOptions {
  // With 0, one for each rank. With fewer, the ranks form several pipelines, which are replicas.
  int stages = 0;
  // For each pipeline and step. More of them leave the stages idle for less of the time.
  std::int64_t micro_batches = 8;
  // The first layer of each stage after the first. By default, the parameters are shared evenly.
  std::vector<std::size_t> cuts;
  TermCount count_terms;
  DataParallelOptions data_parallel;
};

// Consecutive layers on consecutive ranks, with one tensor passing from each stage to the next.
// Constructing one, and each call that takes data, is a collective. All stages of one pipeline are
// given the same batch, so make the Loader with replicas().
class Pipeline {
 public:
  // Keeps this rank's layers of `model`, and moves only those to the device.
  Pipeline(const torch::nn::Sequential& model, const World& world,
           const PipelineOptions& options = {});
  // For a model that no rank should build whole.
  Pipeline(const std::function<torch::nn::Sequential(int stage)>& make_stage, const World& world,
           const PipelineOptions& options = {});

  const World& world() const { return world_; }
  // The ranks of this pipeline. A rank's number in it is its stage.
  const World& stages() const { return stages_; }
  // The ranks that hold this same stage.
  const World& replicas() const { return replica_.world(); }
  // This rank's layers, named as in the whole model.
  torch::nn::Module& module() const { return replica_.module(); }
  const std::vector<at::Tensor>& parameters() const { return replica_.parameters(); }

  // As Accumulator's. A stage alternates forward and backward passes (1F1B), so it holds the
  // activations of no more micro-batches than there are stages. Every stage gets the loss.
  at::Tensor forward_backward(const Batch& batch, const Criterion& criterion,
                              const GradScaler* scaler = nullptr);
  // Without gradients. Every stage gets the output, and replicas do not wait for each other.
  at::Tensor forward(const at::Tensor& input);

  // Of the whole model, on rank 0, and empty on the others. A collective.
  State gather_weights() const;

 private:
  World world_;
  World stages_;
  torch::nn::Sequential layers_;
  Replica replica_;
  PipelineOptions options_;
};

}  // namespace inspan
