#include "train/step_log.h"

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>

#include "comm/bytes.h"

namespace inspan {

StepLog::StepLog(const std::filesystem::path& folder, std::int64_t first_step, World world,
                 World replicas)
    : world_(std::move(world)), replicas_(std::move(replicas)) {
  on_rank_0(world_, [&] { writer_.emplace(folder, first_step); });
}

void StepLog::add(const StepReport& report, double terms) {
  constexpr std::size_t steps_between_writes = 50;
  entries_.push_back({report, terms, EventWriter::Time::clock::now()});
  if (entries_.size() == steps_between_writes) flush();
}

void StepLog::add(const EpochReport& report, std::int64_t step) {
  flush();
  if (!writer_) return;
  writer_->add_scalar("epoch", static_cast<double>(report.epoch), step);
  writer_->add_scalar("train/epoch_loss", report.loss, step);
  for (const auto& [name, value] : report.metrics) writer_->add_scalar(name, value, step);
  writer_->flush();
}

void StepLog::flush() {
  const auto entries = std::exchange(entries_, {});
  if (entries.empty()) return;
  std::vector<at::Tensor> losses;
  std::vector<at::Tensor> norms;
  std::vector<double> terms;
  for (const auto& entry : entries) {
    losses.push_back(entry.report.loss);
    norms.push_back(entry.report.grad_norm.to(world_.device()));
    terms.push_back(entry.terms);
  }
  const at::Tensor counts = at::tensor(terms, at::kDouble);
  const at::Tensor totals =
      at::stack({(at::stack(losses).cpu() * counts).masked_fill(counts == 0, 0), counts});
  replicas_.all_reduce(totals);
  if (!writer_) return;
  const at::Tensor means = totals[0] / totals[1];
  const at::Tensor all_norms = at::stack(norms).cpu();
  for (std::int64_t i = 0; const auto& [report, count, time] : entries) {
    writer_->add_scalar("train/loss", means[i].item<double>(), report.step, time);
    writer_->add_scalar("train/learning_rate", report.learning_rate, report.step, time);
    writer_->add_scalar("train/grad_norm", all_norms[i++].item<double>(), report.step, time);
  }
  writer_->flush();
}

}  // namespace inspan
