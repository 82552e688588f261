#include "inspan/evaluate.h"

#include <ATen/Functions.h>
#include <torch/nn/module.h>

#include "base/error.h"
#include "base/json.h"
#include "comm/bytes.h"
#include "inspan/running_mean.h"
#include "state/safetensors.h"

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

// Rows by name, with the place of each row's sample in the dataset.
class GatheredRows {
 public:
  void add(const std::string& name, const at::Tensor& rows, const Batch& batch,
           const Share& share) {
    if (rows.size(0) != batch.size()) {
      throw Error("\"{}\" has shape {}, and needs a row for each of the batch's {} samples", name,
                  c10::str(rows.sizes()), batch.size());
    }
    if (batch.weight == 0) return;
    append(name, rows.to(at::kCPU, rows.scalar_type(), /*non_blocking=*/false, /*copy=*/true));
    // Where the dataset has left samples out, the rest still keep their order.
    append(places_of(name), at::tensor(share.indices, at::kLong).narrow(0, 0, batch.size()));
  }

  // A collective.
  State gather(const World& world) {
    std::string own;
    fail_together(world, [&] { own = encode_safetensors(join_parts()); });
    const auto ranks = gather_bytes(world, std::move(own));
    std::string whole;
    on_rank_0(world, [&] {
      for (const auto& bytes : ranks) {
        for (const auto& [name, rows] : decode_safetensors(bytes, "a rank's rows"))
          append(name, rows);
      }
      const State all = join_parts();
      State ordered;
      for (const auto& [name, rows] : all) {
        if (all.contains(places_of(name)))
          ordered[name] = rows.index_select(0, all.at(places_of(name)).argsort());
      }
      whole = encode_safetensors(ordered);
    });
    return decode_safetensors(broadcast_bytes(world, std::move(whole)), "the gathered rows");
  }

 private:
  static std::string places_of(const std::string& name) { return "places of the rows of " + name; }

  void append(const std::string& name, const at::Tensor& rows) { parts_[name].push_back(rows); }

  State join_parts() {
    State joined;
    for (const auto& [name, parts] : std::exchange(parts_, {})) {
      for (const auto& part : parts) {
        if (part.sizes().slice(1) == parts.front().sizes().slice(1)) continue;
        throw Error("\"{}\" has shape {} in one batch and {} in another; pad its rows to one size",
                    name, c10::str(parts.front().sizes()), c10::str(part.sizes()));
      }
      joined[name] = at::cat(parts);
    }
    return joined;
  }

  std::map<std::string, std::vector<at::Tensor>> parts_;
};

}  // namespace

Metrics evaluate(torch::nn::Module& module, Loader& loader, const Measure& measure,
                 const EvaluateOptions& options) {
  if (!loader.sampler().options().evaluation)
    throw Error("evaluate needs a loader with .evaluation = true, which counts each sample once");
  const EvaluationMode mode(module);
  const at::NoGradGuard no_graph;
  std::map<std::string, RunningMean> means;
  GatheredRows rows;
  DistributedSampler shares = loader.sampler();
  shares.seek(0);
  for (const Batch& batch : loader) {
    const Share share = shares.next();
    const std::int64_t terms = batch.weight == 0     ? 0
                               : options.count_terms ? options.count_terms(batch)
                                                     : batch.size();
    for (const auto& [name, value] : measure(batch)) {
      if (options.score && value.dim() > 0) {
        rows.add(name, value, batch, share);
      } else {
        means[name].add(value, static_cast<double>(terms));
      }
    }
  }
  // Rank 0 always has a batch, and so knows the names.
  Json names = Json::array();
  for (const auto& [name, mean] : means) names.push_back(name);
  Metrics metrics;
  for (const std::string name : parse_json(broadcast_bytes(loader.world(), dump_json(names))))
    metrics[name] = means[name].value(loader.world());
  if (!options.score) return metrics;
  for (const auto& [name, value] : options.score(rows.gather(loader.world())))
    metrics[name] = value;
  return metrics;
}

}  // namespace inspan
