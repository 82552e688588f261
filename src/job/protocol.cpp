#include "job/protocol.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace inspan {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Command, program, arguments)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rendezvous, ranks, port, run_id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeeperSpec, command, environment, single, rendezvous, output,
                                   log_folder, lease_fds, launcher_group)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExitStatus, code, signal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankFailure, rank, status, exception, location, last_line,
                                   lost_peer)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobResult, failures, stopped_ranks, stop_signal, error,
                                   error_status)

namespace {

// MessagePack, because arguments and variables need not be UTF-8.
std::string pack(const nlohmann::json& message) {
  std::string bytes;
  nlohmann::json::to_msgpack(message, bytes);
  return bytes;
}

}  // namespace

std::string encode(const KeeperSpec& spec) {
  return pack(spec);
}

std::string encode(const JobResult& result) {
  return pack(result);
}

KeeperSpec decode_spec(std::string_view bytes) {
  return nlohmann::json::from_msgpack(bytes);
}

JobResult decode_result(std::string_view bytes) {
  return nlohmann::json::from_msgpack(bytes);
}

Path log_file(const Path& folder, std::size_t rank) {
  return folder / fmt::format("rank{}.log", rank);
}

}  // namespace inspan
