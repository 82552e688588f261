#include "transport/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/error.h"

namespace inspan {
namespace {

std::size_t slots_offset(std::size_t ranks) {
  constexpr std::size_t page = 4096;
  return (sizeof(Segment::Header) + (ranks * sizeof(Segment::RankSlot)) + page - 1) / page * page;
}

std::size_t rings_offset(std::size_t ranks) {
  return slots_offset(ranks) + (2 * ranks * Segment::slot_bytes);
}

std::size_t segment_bytes(std::size_t ranks) {
  return rings_offset(ranks) + (ranks * ranks * sizeof(Segment::Ring));
}

// The kernel drops this kind of lock when its process ends, and a forked child does not inherit it.
struct flock sign_of_life(int rank) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

}  // namespace

std::string describe_call(const Call& call) {
  const std::string data = fmt::format("{} {}", call.count, name_of(call.type));
  switch (call.kind) {
    case Call::Kind::all_reduce:
      return fmt::format("all_reduce ({}) of {}", name_of(call.op), data);
    case Call::Kind::broadcast:
      return fmt::format("broadcast of {} from rank {}", data, call.peer);
    case Call::Kind::all_gather:
      return "all_gather of " + data;
    case Call::Kind::reduce_scatter:
      return fmt::format("reduce_scatter ({}) to {}", name_of(call.op), data);
    case Call::Kind::send:
      return "send of " + data;
    case Call::Kind::receive:
      return "receive of " + data;
    default:
      return "barrier";
  }
}

Fd Segment::create_file(int ranks) {
  if (ranks > most_ranks)
    throw Error("at most {} ranks can share one host (got {})", most_ranks, ranks);
  Fd file(memfd_create("inspan-ranks", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(segment_bytes(ranks))) != 0)
    throw_errno("create the ranks' shared memory");
  return file;
}

Segment::Segment(Fd file, int ranks, int process_rank)
    : file_(std::move(file)), ranks_(ranks), joins_processes_(process_rank >= 0) {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0 || std::cmp_not_equal(status.st_size, segment_bytes(ranks)))
    throw Error("the ranks run different versions of Inspan");
  if (auto lock = sign_of_life(process_rank);
      joins_processes_ && fcntl(file_.get(), F_SETLK, &lock) != 0)
    throw_errno("lock the ranks' shared memory");
  void* memory =
      mmap(nullptr, segment_bytes(ranks), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (memory == MAP_FAILED) throw_errno("map the ranks' shared memory");
  // A core dump would touch, and so allocate, every ring.
  madvise(memory, segment_bytes(ranks), MADV_DONTDUMP);
  memory_ = static_cast<std::byte*>(memory);
}

Segment::~Segment() {
  munmap(memory_, segment_bytes(ranks_));
}

Segment::RankSlot& Segment::slot_of(int rank) const {
  return reinterpret_cast<RankSlot*>(memory_ + sizeof(Header))[rank];
}

std::byte* Segment::slot(int rank, std::uint64_t turn) const {
  return memory_ + slots_offset(ranks_) + (((2 * rank) + (turn % 2)) * slot_bytes);
}

Segment::Ring& Segment::ring(int from, int to) const {
  return reinterpret_cast<Ring*>(memory_ + rings_offset(ranks_))[(from * ranks_) + to];
}

bool Segment::is_gone(int rank) const {
  if (slot_of(rank).has_left) return true;
  auto lock = sign_of_life(rank);
  return joins_processes_ && fcntl(file_.get(), F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

}  // namespace inspan
