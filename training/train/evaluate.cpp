#include "inspan/evaluate.h"

#include <torch/nn/module.h>

#include "base/error.h"
#include "base/json.h"
#include "comm/bytes.h"
#include "inspan/running_mean.h"

namespace inspan {
namespace {

// Puts each layer back as it was, since some may be in evaluation mode for good.
class EvaluationMode {
 public:
  explicit EvaluationMode(torch::nn::Module& module) : modes_{{&module, module.is_training()}} {
    for (const auto& layer : module.modules(/*include_self=*/false))
      modes_.emplace_back(layer.get(), layer->is_training());
    module.eval();
  }
  EvaluationMode(const EvaluationMode&) = delete;
  EvaluationMode& operator=(const EvaluationMode&) = delete;

  ~EvaluationMode() {
    for (const auto& [layer, was_training] : modes_) layer->train(was_training);
  }

 private:
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;  // parents first
};

}  // namespace

Metrics evaluate(torch::nn::Module& module, Loader& loader, const Measure& measure) {
  if (!loader.sampler().options().evaluation)
    throw Error("evaluate needs a loader with .evaluation = true, which counts each sample once");
  const EvaluationMode mode(module);
  const at::NoGradGuard no_graph;
  std::map<std::string, RunningMean> means;
  for (const Batch& batch : loader) {
    for (const auto& [name, mean] : measure(batch))
      means[name].add(mean, batch.weight > 0 ? static_cast<double>(batch.size()) : 0);
  }
  // Rank 0 always has a batch, and so knows the names.
  Json names = Json::array();
  for (const auto& [name, mean] : means) names.push_back(name);
  Metrics metrics;
  for (const std::string name : parse_json(broadcast_bytes(loader.world(), dump_json(names))))
    metrics[name] = means[name].value(loader.world());
  return metrics;
}

}  // namespace inspan
