#include "binding/batch_drawer.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <thread>

#include "core/order.h"

namespace inspan {

struct BatchState {
  BatchOrder order;
  std::vector<bool> is_usable = std::vector<bool>(order.indices.size());
  std::vector<std::exception_ptr> errors = std::vector<std::exception_ptr>(order.indices.size());
  std::size_t started = 0;
  std::size_t left = order.indices.size();  // that are under way or still to start
  std::optional<std::int64_t> kept;
};

struct DrawerState {
  DrawerState(ImageFolder folder, const ImageOptions& options)
      : reader(std::move(folder), options) {}

  ImageReader reader;
  // It guards what follows, and each BatchState but for its order.
  std::mutex mutex;
  std::condition_variable has_work;
  std::condition_variable has_ended;
  std::deque<std::shared_ptr<BatchState>> queue;
  bool is_closed = false;
};

namespace {

std::size_t values_in_sample(const ImageReader& reader) {
  return std::size_t{3} * reader.options().size * reader.options().size;
}

bool draw_sample(ImageReader& reader, const BatchOrder& order, std::size_t row) {
  const std::int64_t index = order.indices[row];
  const Canvas canvas = std::visit(
      [&](auto* images) { return reader.canvas(images + (row * values_in_sample(reader))); },
      order.images);
  return reader.draw(index, sample_seed(order.seed, order.epoch, index), canvas);
}

std::int64_t close_gaps(const ImageReader& reader, const BatchState& batch) {
  const std::size_t values = values_in_sample(reader);
  std::size_t kept = 0;
  for (std::size_t row = 0; row < batch.is_usable.size(); ++row) {
    if (!batch.is_usable[row]) continue;
    const auto move = [&](auto* images) {
      std::copy_n(images + (row * values), values, images + (kept * values));
    };
    if (kept != row) std::visit(move, batch.order.images);
    batch.order.labels[kept++] = reader.folder().label(batch.order.indices[row]);
  }
  return static_cast<std::int64_t>(kept);
}

void draw_until_closed(DrawerState& drawer) {
  // By this name, inspan why knows a loader's thread.
  pthread_setname_np(pthread_self(), "inspan-loader");
  std::unique_lock lock(drawer.mutex);
  while (true) {
    drawer.has_work.wait(lock, [&] { return drawer.is_closed || !drawer.queue.empty(); });
    if (drawer.is_closed) return;
    const auto batch = drawer.queue.front();
    const std::size_t row = batch->started++;
    if (batch->started == batch->order.indices.size()) drawer.queue.pop_front();
    lock.unlock();
    bool is_usable = false;
    std::exception_ptr error;
    try {
      is_usable = draw_sample(drawer.reader, batch->order, row);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    lock.lock();
    batch->is_usable[row] = is_usable;
    batch->errors[row] = error;
    if (--batch->left > 0) continue;
    lock.unlock();
    const std::int64_t kept = close_gaps(drawer.reader, *batch);
    lock.lock();
    batch->kept = kept;
    drawer.has_ended.notify_all();
  }
}

// With the mutex held.
void drop_unstarted(BatchState& batch) {
  batch.left -= batch.order.indices.size() - batch.started;
  if (batch.left == 0) batch.kept = 0;
}

// Threads inherit the mask, so signals stay with the program's own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    // A fault should still reach the program's handler, such as Python's faulthandler.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

std::optional<std::int64_t> BatchTicket::wait(std::chrono::milliseconds limit) const {
  std::unique_lock lock(drawer_->mutex);
  const auto has_ended = [&] { return batch_->kept.has_value(); };
  // Even a wait of no time would sleep for the timer's slack.
  if (limit.count() > 0) drawer_->has_ended.wait_for(lock, limit, has_ended);
  if (!has_ended()) return std::nullopt;
  for (const auto& error : batch_->errors) {
    if (error) std::rethrow_exception(error);
  }
  return batch_->kept;
}

void BatchTicket::cancel() const {
  const std::scoped_lock lock(drawer_->mutex);
  if (std::erase(drawer_->queue, batch_) > 0) drop_unstarted(*batch_);
}

BatchDrawer::BatchDrawer(ImageFolder folder, const ImageOptions& options)
    : state_(std::make_shared<DrawerState>(std::move(folder), options)) {}

BatchDrawer::~BatchDrawer() {
  const std::scoped_lock lock(state_->mutex);
  for (const auto& batch : state_->queue) drop_unstarted(*batch);
  state_->queue.clear();
  state_->is_closed = true;
  state_->has_work.notify_all();
}

const ImageReader& BatchDrawer::reader() const {
  return state_->reader;
}

void BatchDrawer::add_threads(int count) const {
  const SignalsBlocked blocked;
  for (int i = 0; i < count; ++i)
    std::thread([state = state_] { draw_until_closed(*state); }).detach();
}

BatchTicket BatchDrawer::order(BatchOrder order) const {
  if (order.indices.empty()) throw Error("a batch needs a sample");
  auto batch = std::make_shared<BatchState>(std::move(order));
  const std::scoped_lock lock(state_->mutex);
  state_->queue.push_back(batch);
  state_->has_work.notify_all();
  return {state_, std::move(batch)};
}

}  // namespace inspan
