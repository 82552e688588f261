#include "transport/mpi_transport.h"

#include "base/error.h"

#ifndef INSPAN_WITH_MPI

namespace inspan {

bool is_built_with_mpi() {
  return false;
}

std::unique_ptr<Transport> join_mpi(int /*rank*/, int ranks, Clock::duration /*timeout*/) {
  throw Error(
      "the {} ranks are on several hosts, and Inspan was built without MPI\n"
      "name rank 0's host, as in mpirun -x MASTER_ADDR=HOST, or build with -DINSPAN_WITH_MPI=ON",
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
#include <thread>

#include "transport/members.h"
#include "transport/message_transport.h"

namespace inspan {
namespace {

// MPI counts in int.
constexpr std::size_t longest_message = 1 << 30;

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

class MpiTransport final : public MessageTransport {
 public:
  MpiTransport(MPI_Comm comm, int own_rank, std::vector<int> names, Clock::duration timeout)
      : MessageTransport(own_rank, std::move(names)), comm_(comm), timeout_(timeout) {
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  }

  std::string_view name() const override { return "MPI"; }

  void broadcast(Buffer data, int root) override {
    for (std::size_t done = 0; done < data.bytes(); done += longest_message) {
      const auto bytes = static_cast<int>(std::min(longest_message, data.bytes() - done));
      check(MPI_Ibcast(data.data + done, bytes, MPI_BYTE, root, comm_,
                       new_request(root == rank() ? -1 : root)),
            "broadcast");
    }
    finish("broadcast");
  }

  void barrier() override {
    check(MPI_Ibarrier(comm_, new_request(-1)), "barrier");
    finish("barrier");
  }

  std::unique_ptr<Transport> split(const std::vector<int>& members) override {
    MPI_Comm group = MPI_COMM_NULL;
    within(timeout_, "MPI_Comm_split",
           [&] { check(MPI_Comm_split(comm_, members.front(), rank(), &group), "split"); });
    if (members.size() == 1) return nullptr;
    return std::make_unique<MpiTransport>(group, rank_among(members, rank()), names_of(members),
                                          timeout_);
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
  void post(Start start, const Message& message, Channel channel) {
    const auto& [buffer, peer] = message;
    for (std::size_t done = 0; done < buffer.bytes(); done += longest_message) {
      const auto bytes = static_cast<int>(std::min(longest_message, buffer.bytes() - done));
      check(start(buffer.data + done, bytes, MPI_BYTE, peer, static_cast<int>(channel), comm_,
                  new_request(peer)),
            "sending or receiving");
    }
  }

  void post_send(const Message& message, Channel channel) override {
    post(MPI_Isend, message, channel);
  }

  void post_receive(const Message& message, Channel channel) override {
    post(MPI_Irecv, message, channel);
  }

  void finish(std::string_view action) override {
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
        throw Error(
            "rank {} waited {} for {} in {}", name_of_member(rank()), format_duration(timeout_),
            peers_[i] < 0 ? "the others" : fmt::format("rank {}", name_of_member(peers_[i])),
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

  MPI_Comm comm_;  // freeing it would be a collective, so that is left to MPI_Finalize
  Clock::duration timeout_;
  std::vector<MPI_Request> requests_;
  std::vector<int> peers_;  // that each request waits for, or -1
};

}  // namespace

bool is_built_with_mpi() {
  return true;
}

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
  return std::make_unique<MpiTransport>(comm, rank, all_ranks(ranks), timeout);
}

}  // namespace inspan

#endif
