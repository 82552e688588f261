#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <vector>

#include "comm/devices.h"
#include "data/device_copier.h"

namespace inspan {

// Runs jobs in the order of their coming. Those that have not started when it ends never do.
class Workers {
 public:
  explicit Workers(int count) {
    for (int i = 0; i < count; ++i)
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }

  ~Workers() { cancel(); }

  std::future<PendingBatch> start(std::function<PendingBatch()> job) {
    if (threads_.empty()) return std::async(std::launch::deferred, std::move(job));
    const std::scoped_lock lock(mutex_);
    has_jobs_.notify_one();
    return jobs_.emplace_back(std::move(job)).get_future();
  }

  void cancel() {
    const std::scoped_lock lock(mutex_);
    jobs_.clear();
  }

 private:
  void serve(const std::stop_token& stop) {
    // By this name, inspan why knows a loader's thread.
    pthread_setname_np(pthread_self(), "inspan-loader");
    compute_on_this_thread_alone();
    std::unique_lock lock(mutex_);
    while (has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<std::packaged_task<PendingBatch()>> jobs_;
  std::vector<std::jthread> threads_;
};

}  // namespace inspan
