#include "train/epoch_history.h"

#include <ATen/Functions.h>

#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "comm/group.h"
#include "state/entries.h"

namespace inspan {
namespace {

void store_report(const EpochReport& report, const std::string& prefix, State& state) {
  state[prefix + "epoch"] = integer_entry(report.epoch);
  state[prefix + "loss"] = at::scalar_tensor(report.loss, at::kDouble);
  for (const auto& [name, value] : report.metrics)
    state[fmt::format("{}metrics.{}", prefix, name)] = at::scalar_tensor(value, at::kDouble);
}

EpochReport stored_report(const State& state, const std::string& prefix) {
  EpochReport report{.epoch = integer_in(state, prefix + "epoch"),
                     .loss = entry_in(state, prefix + "loss").item<double>()};
  const std::string start = prefix + "metrics.";
  for (const auto& [name, value] : state) {
    if (name.starts_with(start)) report.metrics[name.substr(start.size())] = value.item<double>();
  }
  return report;
}

}  // namespace

std::string EpochReport::line() const {
  std::string text = fmt::format("epoch={} loss={}", epoch, brief_number(loss));
  for (const auto& [name, value] : metrics)
    text += fmt::format(" {}={}", name, brief_number(value));
  return text + " " + times();
}

std::string EpochReport::times() const {
  return fmt::format("data_seconds={:.3f} compute_seconds={:.3f} communication_seconds={:.3f}",
                     data.count(), compute.count(), communication.count());
}

EpochHistory::EpochHistory(BestOptions options) : options_(std::move(options)) {
  if (options_.patience < 0) throw Error("patience cannot be negative (got {})", options_.patience);
  if (options_.metric.empty() && (options_.patience > 0 || !options_.file.empty()))
    throw Error("best.patience and best.file need best.metric, such as \"val_loss\"");
}

double EpochHistory::value_in(const EpochReport& report) const {
  if (report.metrics.contains(options_.metric)) return report.metrics.at(options_.metric);
  if (options_.metric == "loss") return report.loss;
  std::vector<std::string> names{"loss"};
  for (const auto& [name, value] : report.metrics) names.push_back(name);
  throw Error("best.metric is \"{}\", but an epoch reports only {}", options_.metric,
              join(names, ", "));
}

void EpochHistory::add(EpochReport report, const World& world) {
  last_ = std::move(report);
  if (options_.metric.empty()) return;
  const at::Tensor shared = at::scalar_tensor(0, at::kDouble);
  on_rank_0(world, [&] { shared.fill_(value_in(last_)); });
  on_hosts(world).broadcast(shared);
  const auto value = shared.item<double>();
  const bool is_better = options_.maximize ? value > best_value_ : value < best_value_;
  last_.is_best = best_.epoch == 0 ? !std::isnan(value) : is_better;
  ++epochs_since_best_;
  if (!last_.is_best) return;
  best_ = last_;
  best_value_ = value;
  epochs_since_best_ = 0;
}

bool EpochHistory::is_out_of_patience() const {
  return options_.patience > 0 && epochs_since_best_ >= options_.patience;
}

std::string EpochHistory::why_out_of_patience() const {
  const std::string reason = best_.epoch == 0
                                 ? "has been NaN"
                                 : fmt::format("has not improved since epoch {}", best_.epoch);
  return fmt::format("stopped early after epoch {}, as {} {}; more patience would go on",
                     last_.epoch, options_.metric, reason);
}

std::string EpochHistory::goal() const {
  return (options_.maximize ? "maximize " : "minimize ") + options_.metric;
}

State EpochHistory::state() const {
  State state;
  store_report(last_, "", state);
  if (options_.metric.empty()) return state;
  store_report(best_, "best.", state);
  state["best.goal"] = tensor_from_bytes(goal());
  state["best.value"] = at::scalar_tensor(best_value_, at::kDouble);
  state["best.epochs_since"] = integer_entry(epochs_since_best_);
  return state;
}

void EpochHistory::load_state(const State& state) {
  *this = EpochHistory(options_);
  last_ = stored_report(state, "");
  if (!state.contains("best.goal") || bytes_in(state.at("best.goal")) != goal()) return;
  best_ = stored_report(state, "best.");
  best_value_ = entry_in(state, "best.value").item<double>();
  epochs_since_best_ = integer_in(state, "best.epochs_since");
  best_.is_best = best_.epoch > 0;
  last_.is_best = best_.is_best && last_.epoch == best_.epoch;
}

}  // namespace inspan
