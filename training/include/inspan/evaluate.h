#pragma once

#include <functional>
#include <map>
#include <string>

#include "inspan/loader.h"

namespace inspan {

using Metrics = std::map<std::string, double>;
// Returns each metric's mean over one batch, by name, as a tensor of one element. It must return
// the same names for every batch.
using Measure = std::function<std::map<std::string, at::Tensor>(const Batch&)>;

struct EvaluateOptions {
  // For metrics that are not means over samples. Each batch's metrics are weighted by this count.
  TermCount count_terms;
  // For scores that need all predictions at once, such as AUC. With this set, a tensor from the
  // Measure that has any dimensions is not averaged, and must have a row for each sample. Every
  // rank gets the rows of the whole dataset, on the CPU and in the dataset's order, and the result
  // is added to the metrics.
  std::function<Metrics(const State& gathered)> score;
};

// Returns each metric's mean over the whole dataset, on every rank. It runs with `module` in
// evaluation mode and without gradients. Every rank of the loader's world must call it, and the
// loader must have been made with `.evaluation = true`.
Metrics evaluate(torch::nn::Module& module, Loader& loader, const Measure& measure,
                 const EvaluateOptions& options = {});

}  // namespace inspan
