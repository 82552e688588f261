#include "inspan/accumulator.h"

#include "base/error.h"
#include "comm/devices.h"
#include "comm/group.h"
#include "data/micro_batches.h"
#include "inspan/memory.h"
#include "parallel/passes.h"
#include "state/entries.h"

namespace inspan {
namespace {

constexpr std::int64_t no_limit = 0;

std::vector<Batch> parts_of(const Batch& batch, std::int64_t most) {
  return cut_evenly(batch, most == no_limit ? 1 : ((batch.size() - 1) / most) + 1);
}

// Each pass through SyncBatchNorm waits for the other ranks' passes.
void check_passes_match(std::int64_t passes, const World& world) {
  const at::Tensor range = at::tensor({passes, -passes}, at::kLong);
  on_hosts(world).all_reduce(range, Reduce::max);
  const auto* values = range.const_data_ptr<std::int64_t>();
  if (values[0] == -values[1]) return;
  throw Error(
      "SyncBatchNorm needs equally many passes on all ranks, but this batch takes from {} to {}; "
      "use drop_last, and a batch size that divides by the number of ranks",
      -values[1], values[0]);
}

}  // namespace

Accumulator::Accumulator(Replica model, const AccumulatorOptions& options)
    : model_(std::move(model)), options_(options) {
  if (options.micro_batch_size < 0)
    throw Error("micro_batch_size cannot be negative (got {})", options.micro_batch_size);
  passes_communicate_ = has_sync_batch_norm(model_.module());
  if (passes_communicate_ && options.automatic)
    throw Error(
        "with SyncBatchNorm a rank cannot repeat its passes alone; set micro_batch_size in place "
        "of automatic");
}

at::Tensor Accumulator::forward_backward(const Batch& batch, const LossFunction& loss,
                                         const GradScaler* scaler) {
  const LossTally tally(batch, scaler, options_.count_terms, model_.world());
  model_.world().group().note_batch(batch);
  if (passes_communicate_ && options_.micro_batch_size != no_limit)
    check_passes_match(std::ssize(parts_of(batch, options_.micro_batch_size)), model_.world());
  // A lone rank has nothing to overlap.
  const bool compares = options_.memory_need && model_.world().size() > 1;
  const auto need = compares ? options_.memory_need(batch) : std::nullopt;
  if (!options_.automatic || (need && need <= largest_fitted_))
    return run_passes(batch, loss, tally);
  // A batch proves nothing until the optimizer has taken its memory, in its first real step. A step
  // that was skipped for an overflow has lowered the scale.
  if (compares && !has_stepped_) {
    const double scale = scaler != nullptr ? scaler->current_scale() : 1;
    has_stepped_ = last_scale_ && scale >= *last_scale_;
    last_scale_ = scale;
  }
  at::Tensor mean = run_passes_that_fit(batch, loss, tally);
  if (has_stepped_ && need) largest_fitted_ = need;
  return mean;
}

at::Tensor Accumulator::run_passes(const Batch& batch, const LossFunction& loss,
                                   LossTally tally) const {
  const auto parts = parts_of(batch, options_.micro_batch_size);
  drop_gradients(model_.parameters());
  for (const Batch& part : parts) {
    const at::Tensor root = [&] {
      const auto local = model_.no_sync();
      return tally.add(loss(part), part);
    }();
    const Autocast off(model_.world().device(), Precision::fp32);
    if (&part == &parts.back()) model_.prepare_backward({root});
    root.backward();
  }
  model_.check_averaged();
  return tally.mean();
}

// No pass communicates, so a rank that runs out of memory tries again while the others just wait.
at::Tensor Accumulator::run_passes_that_fit(const Batch& batch, const LossFunction& loss,
                                            const LossTally& tally) {
  const World& world = model_.world();
  std::int64_t& limit = options_.micro_batch_size;
  at::Tensor mean;
  std::exception_ptr hopeless;
  for (bool has_run_out = false; !mean.defined() && !hopeless;) {
    try {
      const auto local = model_.no_sync();
      mean = run_passes(batch, loss, tally);
    } catch (const std::exception& error) {
      if (!is_out_of_memory(error)) throw;
      const std::int64_t tried = parts_of(batch, limit).back().size();
      if (tried == 1) hopeless = std::current_exception();
      limit = (tried + 1) / 2;
      has_run_out = true;
      drop_gradients(model_.parameters());
    }
    // The failed pass has left all memory in the cache, where NCCL and cuDNN cannot get at it.
    if (has_run_out) release_own_cache(world);
  }
  // The least wins, and a rank that has given up says so with a negative number.
  const at::Tensor vote = integer_entry(hopeless            ? -1 - world.rank()
                                        : limit == no_limit ? INT64_MAX
                                                            : limit);
  on_hosts(world).all_reduce(vote, Reduce::min);
  const std::int64_t least = *vote.const_data_ptr<std::int64_t>();
  if (hopeless) std::rethrow_exception(hopeless);
  if (least < 0) throw Error("lost a peer: rank {} has no memory for even one sample", -1 - least);
  limit = least == INT64_MAX ? no_limit : least;
  const Autocast off(world.device(), Precision::fp32);
  model_.average_gradients();
  return mean;
}

State Accumulator::state() const {
  return {{"micro_batch_size", integer_entry(options_.micro_batch_size)}};
}

void Accumulator::load_state(const State& state) {
  // A size that the user gives is the user's to change.
  const std::int64_t saved = integer_in(state, "micro_batch_size");
  std::int64_t& limit = options_.micro_batch_size;
  if (options_.automatic && saved > 0 && (limit == no_limit || saved < limit)) limit = saved;
}

}  // namespace inspan
