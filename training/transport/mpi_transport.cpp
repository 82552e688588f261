#include "transport/mpi_transport.h"

#include "base/error.h"

#ifndef INSPAN_WITH_MPI

namespace inspan {

std::unique_ptr<Transport> join_mpi(int /*rank*/, int ranks, Clock::duration /*timeout*/) {
  throw Error(
      "the {} ranks are on several hosts, which needs MPI, but Inspan was built without it; "
      "install MPI and configure with -DINSPAN_WITH_MPI=ON",
      ranks);
}

}  // namespace inspan

#else

#include <mpi.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <numeric>
#include <thread>

namespace inspan {
namespace {

// MPI counts in int.
constexpr std::size_t longest_message = 1 << 30;
// Bounds the memory for what arrives to be reduced.
constexpr std::size_t longest_reduction = 32 << 20;
enum Tag : std::uint8_t { collective_tag, mail_tag };

// A request that was given up on still points at its buffer, so MPI must never run again.
std::atomic<bool> is_broken = false;

void check(int status, std::string_view action) {
  if (status == MPI_SUCCESS) return;
  is_broken = true;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("MPI failed in {}: {}", action, text.data());
}

// MPI's own start and end take no deadline and cannot be cancelled, so the process has to end.
template <typename Call>
void within(Clock::duration timeout, const char* action, Call call) {
  const std::jthread watchdog([=](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, timeout, [] { return false; });
    if (stop.stop_requested()) return;
    fmt::print(stderr, "error: the other ranks did not join {} within {}\n", action,
               format_duration(timeout));
    std::_Exit(1);
  });
  call();
}

void start_mpi(Clock::duration timeout) {
  static Clock::duration patience;
  int is_started = 0;
  int level = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    patience = timeout;
    within(timeout, "MPI_Init", [&] {
      check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level), "MPI_Init");
    });
    // A rank that fails must not wait for the others. mpirun ends them when it sees it go.
    on_exit(
        [](int status, void* /*unused*/) {
          int is_over = 0;
          MPI_Finalized(&is_over);
          if (status == 0 && !is_broken && is_over == 0)
            within(patience, "MPI_Finalize", MPI_Finalize);
        },
        nullptr);
  }
  MPI_Query_thread(&level);
  if (level < MPI_THREAD_MULTIPLE)
    throw Error("MPI has to be started with MPI_THREAD_MULTIPLE; leave starting it to Inspan");
}

// MPI carries the bytes, and we reduce them: it has no 16-bit types, and its order of summing
// depends on the size of the message, so that a resumed run would end with other bits.
class MpiTransport final : public Transport {
 public:
  MpiTransport(MPI_Comm comm, std::vector<int> names, Clock::duration timeout)
      : comm_(comm), names_(std::move(names)), timeout_(timeout) {
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }

  std::string_view name() const override { return "MPI"; }

  void all_reduce(Buffer data, Reduce op) override {
    const std::size_t width = size_of(data.type);
    for (std::size_t done = 0; done < data.bytes(); done += longest_reduction) {
      const std::size_t count = std::min(longest_reduction, data.bytes() - done) / width;
      const auto share = [&](int owner) {
        const std::size_t start = count * owner / size_;
        return Buffer{data.data + done + (start * width), (count * (owner + 1) / size_) - start,
                      data.type};
      };
      reduce_shares(share, share(rank_).data, op, "all_reduce");
      spread_shares(share, "all_reduce");
    }
  }

  void broadcast(Buffer data, int root) override {
    for (std::size_t done = 0; done < data.bytes(); done += longest_message) {
      const auto bytes = static_cast<int>(std::min(longest_message, data.bytes() - done));
      check(MPI_Ibcast(data.data + done, bytes, MPI_BYTE, root, comm_,
                       new_request(root == rank_ ? -1 : root)),
            "broadcast");
    }
    finish("broadcast");
  }

  void all_gather(Buffer part, std::byte* all) override {
    const auto share = [&](int owner) {
      return Buffer{all + (owner * part.bytes()), part.count, part.type};
    };
    std::copy_n(part.data, part.bytes(), share(rank_).data);
    spread_shares(share, "all_gather");
  }

  void reduce_scatter(const std::byte* all, Buffer part, Reduce op) override {
    const auto share = [&](int owner) {
      return Buffer{const_cast<std::byte*>(all) + (owner * part.bytes()), part.count, part.type};
    };
    reduce_shares(share, part.data, op, "reduce_scatter");
  }

  void exchange(std::optional<Message> outgoing, std::optional<Message> incoming) override {
    if (incoming) post(MPI_Irecv, *incoming, mail_tag);
    if (outgoing) post(MPI_Isend, *outgoing, mail_tag);
    finish(incoming ? "receive" : "send");
  }

  void barrier() override {
    check(MPI_Ibarrier(comm_, new_request(-1)), "barrier");
    finish("barrier");
  }

  std::unique_ptr<Transport> split(const std::vector<int>& members) override {
    MPI_Comm group = MPI_COMM_NULL;
    within(timeout_, "MPI_Comm_split",
           [&] { check(MPI_Comm_split(comm_, members.front(), rank_, &group), "split"); });
    if (members.size() == 1) return nullptr;
    std::vector<int> names;
    for (const int member : members) names.push_back(names_[member]);
    return std::make_unique<MpiTransport>(group, std::move(names), timeout_);
  }

  void abort(std::string_view /*reason*/) override { is_broken = true; }

 private:
  static void throw_if_broken() {
    if (is_broken) throw Error("MPI cannot be used after an earlier call has failed");
  }

  MPI_Request* new_request(int peer) {
    throw_if_broken();
    peers_.push_back(peer);
    return &requests_.emplace_back(MPI_REQUEST_NULL);
  }

  template <typename Start>
  void post(Start start, const Message& message, Tag tag) {
    const auto& [buffer, peer] = message;
    for (std::size_t done = 0; done < buffer.bytes(); done += longest_message) {
      const auto bytes = static_cast<int>(std::min(longest_message, buffer.bytes() - done));
      check(start(buffer.data + done, bytes, MPI_BYTE, peer, tag, comm_, new_request(peer)),
            "sending or receiving");
    }
  }

  void finish(std::string_view action) {
    const Instant start = Clock::now();
    for (std::size_t i = 0; i < requests_.size();) {
      throw_if_broken();
      int is_done = 0;
      check(MPI_Test(&requests_[i], &is_done, MPI_STATUS_IGNORE), action);
      const auto waited = Clock::now() - start;
      if (is_done != 0) {
        ++i;
      } else if (waited > timeout_) {
        is_broken = true;
        throw Error("rank {} waited {} for {} in {}", names_[rank_], format_duration(timeout_),
                    peers_[i] < 0 ? "the others" : fmt::format("rank {}", names_[peers_[i]]),
                    action);
      } else if (waited < 20ms) {
        // MPI moves data only while it is being asked.
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(50us);
      }
    }
    requests_.clear();
    peers_.clear();
  }

  // Reduces all ranks' `share(rank_)` into `out`.
  template <typename Share>
  void reduce_shares(const Share& share, std::byte* out, Reduce op, std::string_view action) {
    const Buffer own = share(rank_);
    inbox_.resize(std::max(inbox_.size(), own.bytes() * size_));
    std::vector<const std::byte*> sources(size_, own.data);
    for (int step = 1; step < size_; ++step) {
      const int peer = (rank_ + step) % size_;
      const Buffer arriving{inbox_.data() + (peer * own.bytes()), own.count, own.type};
      sources[peer] = arriving.data;
      post(MPI_Irecv, {arriving, peer}, collective_tag);
      post(MPI_Isend, {share(peer), peer}, collective_tag);
    }
    finish(action);
    combine(sources, out, nullptr, own.count, own.type, op);
  }

  template <typename Share>
  void spread_shares(const Share& share, std::string_view action) {
    for (int step = 1; step < size_; ++step) {
      const int peer = (rank_ + step) % size_;
      post(MPI_Irecv, {share(peer), peer}, collective_tag);
      post(MPI_Isend, {share(rank_), peer}, collective_tag);
    }
    finish(action);
  }

  MPI_Comm comm_;  // freeing it would be a collective, so that is left to MPI_Finalize
  std::vector<int> names_;
  Clock::duration timeout_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> requests_;
  std::vector<int> peers_;  // that each request waits for, or -1
  std::vector<std::byte> inbox_;
};

}  // namespace

std::unique_ptr<Transport> join_mpi(int rank, int ranks, Clock::duration timeout) {
  start_mpi(timeout);
  int own = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &own);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (own != rank || size != ranks) {
    throw Error(
        "the launcher made this rank {} of {}, but to MPI it is rank {} of {}; start the ranks "
        "with the mpirun of the MPI that Inspan was built with, or with srun --mpi=pmix",
        rank, ranks, own, size);
  }
  MPI_Comm comm = MPI_COMM_NULL;
  within(timeout, "MPI_Comm_dup", [&] { check(MPI_Comm_dup(MPI_COMM_WORLD, &comm), "joining"); });
  std::vector<int> names(ranks);
  std::iota(names.begin(), names.end(), 0);
  return std::make_unique<MpiTransport>(comm, std::move(names), timeout);
}

}  // namespace inspan

#endif
