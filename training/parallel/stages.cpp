#include "parallel/stages.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include <fmt/ranges.h>

#include "base/error.h"
#include "state/entries.h"

namespace inspan {
namespace {

// Fills each stage up to `limit`, but leaves a layer for each one after it.
std::vector<std::size_t> cuts_within(const std::vector<std::int64_t>& weights, std::size_t stages,
                                     std::int64_t limit) {
  std::vector<std::size_t> cuts;
  std::int64_t load = weights.front();
  for (std::size_t i = 1; i < weights.size(); ++i) {
    load += weights[i];
    if (load <= limit && weights.size() - i + cuts.size() >= stages) continue;
    cuts.push_back(i);
    load = weights[i];
  }
  return cuts;
}

void check_cuts(const torch::nn::Sequential& model, const std::vector<std::size_t>& cuts,
                int stages) {
  if (std::ssize(cuts) + 1 != stages ||
      std::ranges::adjacent_find(cuts, std::greater_equal()) != cuts.end() ||
      (!cuts.empty() && (cuts.front() == 0 || cuts.back() >= model->size()))) {
    throw Error("{} stages need {} rising cuts from 1 to {} (got [{}])", stages, stages - 1,
                model->size() - 1, fmt::join(cuts, ", "));
  }
  std::map<const void*, std::size_t> first_users;
  const auto stage_of = [&](std::size_t layer) { return std::ranges::upper_bound(cuts, layer); };
  for (std::size_t layer = 0; layer < model->size(); ++layer) {
    for (const auto& parameter : model->ptr(layer)->parameters()) {
      const auto first = first_users.emplace(parameter.unsafeGetTensorImpl(), layer).first->second;
      if (parameter.requires_grad() && stage_of(first) != stage_of(layer))
        throw Error("layers {} and {} share a weight, so they have to be in one stage", first,
                    layer);
    }
  }
}

}  // namespace

std::vector<std::size_t> balanced_cuts(const std::vector<std::int64_t>& weights, int stages) {
  std::int64_t least = std::ranges::max(weights);
  std::int64_t most = std::accumulate(weights.begin(), weights.end(), std::int64_t{0});
  while (least < most) {
    const std::int64_t limit = std::midpoint(least, most);
    if (std::ssize(cuts_within(weights, stages, limit)) < stages) {
      most = limit;
    } else {
      least = limit + 1;
    }
  }
  return cuts_within(weights, stages, least);
}

torch::nn::Sequential cut_stage(const torch::nn::Sequential& model, std::vector<std::size_t> cuts,
                                const World& stages) {
  if (std::cmp_less(model->size(), stages.size()))
    throw Error("cannot cut {} layers into {} stages", model->size(), stages.size());
  if (cuts.empty()) {
    std::vector<std::int64_t> weights(model->size());
    for (std::size_t layer = 0; layer < weights.size(); ++layer) {
      for (const auto& parameter : model->ptr(layer)->parameters())
        weights[layer] += parameter.numel();
    }
    cuts = balanced_cuts(weights, stages.size());
  }
  check_cuts(model, cuts, stages.size());
  cuts.insert(cuts.begin(), 0);
  cuts.push_back(model->size());
  const auto names = model->named_children().keys();
  torch::nn::Sequential own;
  for (std::size_t layer = cuts[stages.rank()]; layer < cuts[stages.rank() + 1]; ++layer)
    own->push_back(names[layer], model->begin()[static_cast<std::ptrdiff_t>(layer)]);
  return own;
}

torch::nn::Sequential renumber_stage(const torch::nn::Sequential& layers, const World& stages) {
  const at::Tensor counts =
      stages.all_gather(integer_entry(static_cast<std::int64_t>(layers->size())));
  if (counts.min().item<std::int64_t>() == 0)
    throw Error("stage {} has no layers", counts.argmin().item<std::int64_t>());
  const auto before = counts.narrow(0, 0, stages.rank()).sum().item<std::int64_t>();
  const auto names = layers->named_children().keys();
  torch::nn::Sequential own;
  for (std::int64_t i = 0; i < std::ssize(names); ++i) {
    own->push_back(names[i] == std::to_string(i) ? std::to_string(before + i) : names[i],
                   layers->begin()[i]);
  }
  return own;
}

}  // namespace inspan
