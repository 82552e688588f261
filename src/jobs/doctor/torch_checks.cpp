#include "jobs/doctor/torch_checks.h"

#include "base/json.h"
#include "base/text.h"
#include "examine_source.h"
#include "jobs/launch/job.h"
#include "jobs/launch/summary.h"
#include "machine/lease/waiter.h"

namespace inspan {
namespace {

using enum Check::Status;

struct Answer {
  Json json;
  std::string failure;  // set unless it ran to its end
};

std::shared_ptr<Lease> no_devices() {
  return std::make_shared<Lease>(Lease::Parts());
}

Answer ask(const Environment& environment, std::shared_ptr<Lease> lease,
           const std::string& backend) {
  const Path python = find_python("the checks", environment);
  // With -c, a random.py in the working folder would be imported in place of Python's.
  const std::string script =
      "import sys; sys.path[:] = filter(None, sys.path)\n" + std::string(examine_source);
  JobOptions options{.command = {python, {python, "-c", script}},
                     .environment = environment,
                     .single = backend.empty(),
                     .ranks = backend.empty() ? 1 : 2,
                     .limits = {.time = 2min, .stall_warning = 0s, .grace = 1s},
                     .capture = true};
  if (!backend.empty()) options.command.arguments.push_back(backend);
  Reaper reaper;
  Job job(options, JobClaim(std::move(lease)), reaper, [](const std::string&) {});
  std::optional<JobResult> result;
  while (!(result = job.poll())) {
    PollSet events;
    job.watch(events);
    events.wait();
  }
  if (result->error_status == limit_status)
    return {.failure = "it did not end within " + format_duration(options.limits.time)};
  if (!result->succeeded()) return {.failure = describe(*result, job.rendezvous())};
  constexpr std::string_view mark = "inspan-answer ";
  const std::string output = job.take_output();
  for (const auto line : split(output, '\n')) {
    if (line.starts_with(mark)) return {.json = parse_json(line.substr(mark.size()))};
  }
  return {.failure = "it ended without an answer"};
}

// Null, with the reason, unless two are free now.
std::shared_ptr<Lease> try_two_gpus(const Environment& environment, std::string& reason) {
  try {
    const Pool pool({}, environment);
    reason = "fewer than 2 GPUs can be leased";
    if (pool.devices().size() < 2) return nullptr;
    reason = "no 2 GPUs are free";
    const LeaseRequest request{.demand = {.count = 2}, .command = "inspan doctor"};
    QueuePlace place(pool.folder(), wish_for(pool, request), /*stands_in_line=*/false);
    return Waiter(pool, request, place).try_acquire(30s);
  } catch (const Error& error) {
    reason = split(error.what(), '\n').front();
    return nullptr;
  }
}

}  // namespace

TorchFacts ask_torch(const Environment& environment) {
  TorchFacts facts;
  try {
    facts.python = find_python("the checks", environment);
  } catch (const Error&) {
    return facts;
  }
  // What that variable hides is another check's business.
  Environment unrestricted = environment;
  unrestricted.erase("CUDA_VISIBLE_DEVICES");
  const auto [json, failure] = ask(unrestricted, no_devices(), "");
  facts.error = json.is_object() ? json.value("error", "") : failure;
  if (!json.is_object() || !facts.error.empty()) return facts;
  facts.version = json.value("version", "");
  facts.cuda = parse_version(json.value("cuda", ""));
  facts.architectures = json.value("architectures", facts.architectures);
  facts.has_nccl = json.value("has_nccl", false);
  facts.sees_gpus = json.value("sees_gpus", false);
  facts.cuda_error = json.value("cuda_error", "");
  return facts;
}

Check check_all_reduce(const Environment& environment, bool on_gpus) {
  const std::string name = "all-reduce";
  std::string reason;
  if (auto lease = on_gpus ? try_two_gpus(environment, reason) : nullptr) {
    const std::string subject = "2 ranks over NCCL, on GPUs " + index_list(lease->devices());
    const Answer answer = ask(environment, std::move(lease), "nccl");
    if (answer.failure.empty()) return {name, ok, subject + ", got the right sum"};
    return {name, fail, fmt::format("{}: {}", subject, answer.failure),
            "run a job with NCCL_DEBUG=INFO; if NCCL_P2P_DISABLE=1 helps, have ACS or the IOMMU "
            "switched off in the BIOS"};
  }
  Environment hidden = environment;
  hidden["CUDA_VISIBLE_DEVICES"] = "";
  const Answer answer = ask(hidden, no_devices(), "gloo");
  if (!answer.failure.empty()) {
    return {name, fail, "2 ranks over Gloo, on CPUs: " + answer.failure,
            "ranks meet over loopback: check that no firewall blocks it, and try "
            "GLOO_SOCKET_IFNAME=lo"};
  }
  const std::string detail = "2 ranks over Gloo, on CPUs, got the right sum";
  if (!on_gpus) return {name, ok, detail};
  return {name, warn, fmt::format("{}, but NCCL was not tried: {}", detail, reason),
          "before a job on several GPUs, run this again while 2 are free"};
}

}  // namespace inspan
