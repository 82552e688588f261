#include "jobs/job/protocol.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<inspan::Clock::duration> {
  static void to_json(json& out, inspan::Clock::duration value) { out = value.count(); }
  static void from_json(const json& in, inspan::Clock::duration& value) {
    value = inspan::Clock::duration(in.get<std::int64_t>());
  }
};

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<Value>& value) {
    if (!in.is_null()) value = in.get<Value>();
  }
};

namespace inspan {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuProcess, pid, memory, computes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Occupancy, problem, memory_used, memory_total, processes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sensors, celsius, utilization_percent, power_watts,
                                   power_limit_watts, throttle, clock_percent,
                                   memory_traffic_percent)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuReading, index, leased_by, occupancy, sensors, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuUpdate, gpus, lasts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Usage, time, cpu_time, gpu_time, gpu_busy_time, peak_gpu_memory,
                                   gpu_memory, first_findings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Command, program, arguments)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cluster, nodes, node, address, port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rendezvous, ranks, cluster, run_id, restart, max_restarts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, time, stall, idle, stall_warning, join, node, grace,
                                   restarts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeeperSpec, command, environment, single, rendezvous, limits,
                                   output, log_folder, rotate_logs, lease_fds, shares_lease,
                                   on_gpus, held_fds, launcher_group)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExitStatus, code, signal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankFailure, rank, status, exception, location, last_line,
                                   lost_peer, oom_killed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobResult, failures, stopped_ranks, stop_signal, error,
                                   error_status, usage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeeperWarning, text, new_port, is_stall)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DebuggerInterrupt, forgiven)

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

std::string encode(const GpuUpdate& news) {
  return pack(news);
}

GpuUpdate decode_gpu_update(std::string_view bytes) {
  return nlohmann::json::from_msgpack(bytes);
}

KeeperSpec decode_spec(std::string_view bytes) {
  return nlohmann::json::from_msgpack(bytes);
}

KeeperMessage decode_message(std::string_view bytes) {
  const auto message = nlohmann::json::from_msgpack(bytes);
  if (message.contains("text")) return message.get<KeeperWarning>();
  if (message.contains("forgiven")) return DebuggerInterrupt();
  return message.get<JobResult>();
}

Path log_file(const Path& folder, std::size_t rank) {
  return folder / fmt::format("rank{}.log", rank);
}

}  // namespace inspan
