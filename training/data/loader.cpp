#include "inspan/loader.h"

#include <algorithm>

#include "base/error.h"
#include "comm/group.h"
#include "comm/stopwatch.h"
#include "data/workers.h"

namespace inspan {

class Loader::Impl {
 public:
  Impl(std::shared_ptr<const Dataset> dataset, const World& ranks, const SamplerOptions& sampling,
       const LoaderOptions& options)
      : world(ranks),
        given(dataset->size(), ranks, sampling),
        waiting(ranks.device()),
        dataset_(std::move(dataset)),
        copier_(ranks.device()),
        ordered_(given),
        depth_(std::max({options.prefetch, options.threads, 1})),
        workers_(options.threads) {}

  Batch take() {
    const Stopwatch::Span span(waiting);
    order_ahead();
    auto next = std::move(coming_.front());
    coming_.pop_front();
    given.seek(given.step() + 1);
    order_ahead();
    Batch batch = next.get().accept();
    world.group().note_batch(batch);
    return batch;
  }

  void seek(std::int64_t step) {
    workers_.cancel();
    coming_.clear();
    given.seek(step);
    ordered_.seek(step);
  }

  World world;
  DistributedSampler given;
  Stopwatch waiting;

 private:
  // In training it runs on into the next epoch, so that no epoch starts with a wait.
  void order_ahead() {
    while (coming_.size() < depth_ && (!given.options().evaluation || ordered_.epoch() == 0)) {
      coming_.push_back(workers_.start(
          [this, share = ordered_.next()] { return copier_.fetch(*dataset_, share); }));
    }
  }

  std::shared_ptr<const Dataset> dataset_;
  DeviceCopier copier_;
  DistributedSampler ordered_;
  std::size_t depth_;
  std::deque<std::future<PendingBatch>> coming_;
  Workers workers_;
};

Loader::Loader(std::shared_ptr<const Dataset> dataset, const World& world,
               const SamplerOptions& sampling, const LoaderOptions& options) {
  if (!dataset) throw Error("the loader's dataset is null");
  if (options.threads < 0) throw Error("a loader cannot have {} threads", options.threads);
  impl_ = std::make_unique<Impl>(std::move(dataset), world, sampling, options);
}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

Loader::Iterator& Loader::Iterator::operator++() {
  batch_ = {};
  if (--left_ >= 0) batch_ = loader_->impl_->take();
  return *this;
}

Loader::Iterator Loader::begin() {
  if (sampler().options().evaluation) impl_->seek(0);
  const std::int64_t steps = sampler().steps_per_epoch();
  return {*this, steps == 0 ? 0 : steps - (sampler().step() % steps)};
}

const World& Loader::world() const {
  return impl_->world;
}

const DistributedSampler& Loader::sampler() const {
  return impl_->given;
}

std::chrono::duration<double> Loader::waiting_time() const {
  return impl_->waiting.total();
}

void Loader::load_state(const State& state) {
  impl_->given.load_state(state);
  impl_->seek(sampler().step());
}

}  // namespace inspan
