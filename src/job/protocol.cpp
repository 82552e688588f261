#include "job/protocol.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<inspan::Clock::duration> {
  static void to_json(json& out, inspan::Clock::duration value) { out = value.count(); }
  static void from_json(const json& in, inspan::Clock::duration& value) {
    value = inspan::Clock::duration(in.get<std::int64_t>());
  }
};

namespace inspan {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Command, program, arguments)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cluster, nodes, node, address, port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rendezvous, ranks, cluster, run_id, restart, max_restarts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, time, stall, stall_warning, join, node, grace, restarts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeeperSpec, command, environment, single, rendezvous, limits,
                                   output, log_folder, rotate_logs, lease_fds, shares_lease,
                                   held_fds, launcher_group)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExitStatus, code, signal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankFailure, rank, status, exception, location, last_line,
                                   lost_peer, oom_killed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobResult, failures, stopped_ranks, stop_signal, error,
                                   error_status)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeeperWarning, text, new_port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InterruptForgiven, forgiven)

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

std::string encode(const KeeperMessage& message) {
  return std::visit([](const auto& content) { return pack(content); }, message);
}

KeeperSpec decode_spec(std::string_view bytes) {
  return nlohmann::json::from_msgpack(bytes);
}

KeeperMessage decode_message(std::string_view bytes) {
  const auto message = nlohmann::json::from_msgpack(bytes);
  if (message.contains("text")) return message.get<KeeperWarning>();
  if (message.contains("forgiven")) return InterruptForgiven();
  return message.get<JobResult>();
}

Path log_file(const Path& folder, std::size_t rank) {
  return folder / fmt::format("rank{}.log", rank);
}

}  // namespace inspan
