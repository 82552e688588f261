#include "comm/joining.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "base/error.h"
#include "base/launch_variables.h"
#include "comm/cpu_backend.h"
#include "comm/devices.h"
#include "comm/nccl.h"
#include "comm/store_transport.h"
#include "inspan/world.h"
#include "transport/mpi_transport.h"
#include "transport/shared_memory.h"

namespace inspan {
namespace {

// inspan run warns of ranks that never meet, and cannot see a meeting that uses no TCP.
void tell_launcher_of_meeting(int port) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "inspan-met-{}", port);
  const Fd link(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(link.get(), "", 0, MSG_DONTWAIT, reinterpret_cast<sockaddr*>(&address), sizeof address);
}

// torchrun's store outlives a restart, and run ids may differ between hosts.
c10::intrusive_ptr<c10d::Store> own_part_of(c10::intrusive_ptr<c10d::Store> store) {
  static std::atomic<int> uses = 0;
  return c10::make_intrusive<c10d::PrefixStore>(
      fmt::format("inspan/{}/{}", process_variable("TORCHELASTIC_RESTART_COUNT"), uses++),
      std::move(store));
}

std::unique_ptr<Transport> join_on_cpu(const Launch& launch, const WorldOptions& options) {
  if (launch.is_on_one_host()) {
    auto transport = share_memory(process_rendezvous(options.timeout), launch.id, launch.rank,
                                  launch.size, options.timeout);
    if (launch.rank == 0) tell_launcher_of_meeting(launch.port);
    return transport;
  }
  if (launch.may_have_mpi && (is_built_with_mpi() || launch.address.empty()))
    return join_mpi(launch.rank, launch.size, options.timeout);
  if (launch.address.empty())
    throw Error("the {} ranks are on several hosts, so they need MASTER_ADDR", launch.size);
  const auto store = own_part_of(open_store(launch, options));
  await_all_ranks(*store, launch.rank, launch.size, options.timeout);
  return join_through_store(store, launch.rank, launch.size, options.timeout);
}

struct Endpoint {
  std::array<char, 256> host{"127.0.0.1"};
  int port = 0;
};

// Left to itself, the store would listen on every interface. The store closes the socket.
int listen_on_loopback(Endpoint& endpoint) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  const Fd door(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(door.get(), generic, size) != 0 || getsockname(door.get(), generic, &size) != 0)
    throw_errno("listen on loopback");
  endpoint.port = ntohs(address.sin_port);
  return fcntl(door.get(), F_DUPFD_CLOEXEC, 0);
}

c10::Device gpu_for(const Launch& launch, int gpus) {
  // Slurm can show each task only its own.
  if (gpus == 1 && !process_variable("SLURM_STEP_ID").empty()) return {c10::kCUDA, 0};
  if (std::max(launch.local_rank + 1, launch.local_size) <= gpus)
    return {c10::kCUDA, static_cast<c10::DeviceIndex>(launch.local_rank)};
  throw Error("this host has {} ranks but {} visible GPUs, and NCCL needs one for each",
              std::max(launch.local_rank + 1, launch.local_size), gpus);
}

}  // namespace

c10::intrusive_ptr<c10d::Store> open_store(const Launch& launch, const WorldOptions& options) {
  c10d::TCPStoreOptions store{.port = static_cast<std::uint16_t>(launch.port),
                              .isServer = launch.rank == 0 && !launch.has_agent_store,
                              .waitWorkers = false,
                              .timeout = options.timeout,
                              .multiTenant = true};
  if (!launch.is_on_one_host() && !launch.address.empty())
    return c10::make_intrusive<c10d::TCPStore>(launch.address, store);

  // Rank 0 takes any free port, and tells the others as CPU ranks would.
  const auto transport = join_on_cpu(launch, options);
  Endpoint endpoint;
  c10::intrusive_ptr<c10d::TCPStore> server;
  store.isServer = launch.rank == 0;
  store.multiTenant = false;
  if (store.isServer) {
    if (launch.is_on_one_host()) {
      store.masterListenFd = listen_on_loopback(endpoint);
    } else {
      gethostname(endpoint.host.data(), endpoint.host.size() - 1);
    }
    store.port = endpoint.port;
    server = c10::make_intrusive<c10d::TCPStore>(endpoint.host.data(), store);
    endpoint.port = server->getPort();
  }
  transport->broadcast({reinterpret_cast<std::byte*>(&endpoint), sizeof endpoint}, 0);
  store.port = endpoint.port;
  return server ? server : c10::make_intrusive<c10d::TCPStore>(endpoint.host.data(), store);
}

World World::from_environment(const WorldOptions& options) {
  static std::atomic<int> joins = 0;
  if (options.timeout <= 0s) throw Error("a world's timeout must be above 0");
  Launch launch = read_launch(process_variable);
  launch.id += fmt::format(" {}", joins++);
  const int gpus = usable_gpus(options);
  const c10::Device device = gpus > 0 ? gpu_for(launch, gpus) : c10::Device(c10::kCPU);
  // A rank that its launcher has bound to some cores has those to itself.
  const bool is_bound =
      count_allowed_cores() < sysconf(_SC_NPROCESSORS_ONLN) && launch.may_have_mpi;
  settle_on(device, is_bound ? 1 : launch.local_size, options);

  const auto group = std::make_shared<Group>(launch.rank, launch.size, device);
  if (launch.size > 1 && device.is_cpu()) {
    group->link = link_over(join_on_cpu(launch, options), launch.rank, launch.size);
  } else if (launch.size > 1) {
    if (launch.is_on_one_host()) keep_nccl_on_this_host();
    const auto store = open_store(launch, options);
    group->link =
        link_over_nccl(own_part_of(store), launch.rank, launch.size, device, options.timeout);
    launch.id += " hosts";
    auto transport = launch.is_on_one_host() ? join_on_cpu(launch, options)
                                             : join_through_store(own_part_of(store), launch.rank,
                                                                  launch.size, options.timeout);
    group->host =
        std::make_shared<Group>(launch.rank, launch.size, c10::kCPU,
                                link_over(std::move(transport), launch.rank, launch.size));
  }
  return World(group);
}

}  // namespace inspan
