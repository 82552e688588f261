#include "jobs/inspect/tree_watch.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.h"
#include "jobs/diagnose/probe/gpu_matching.h"
#include "jobs/inspect/subject.h"

namespace inspan {

bool TreeWatch::look(const GpuScene& scene) {
  Sample sample = probe_.look();
  if (sample.processes.empty()) return false;
  std::vector<std::string> ids;
  std::set<std::string> leased;
  for (const auto& lease : scene.leases) {
    ids.push_back(lease.id);
    leased.insert(lease.uuids.begin(), lease.uuids.end());
  }
  if (std::exchange(known_leases_, ids) != ids) lease_ = lease_of(root_, scene.leases);
  sample.has_lease = lease_.has_value();
  const bool is_on_cpus =
      lease_ && std::ranges::all_of(*lease_, [](const auto& each) { return is_core(each.first); });
  if (!is_on_cpus) sample.gpu_problem = scene.problem;
  if (scene.readings && scene.problem.empty() && scene.readings->kind == DeviceKind::gpu) {
    std::vector<GpuReading> gpus;
    for (const auto& [device, occupancy, sensors] : scene.readings->devices) {
      LeasedBy leased_by = leased.contains(device.uuid) ? LeasedBy::other : LeasedBy::none;
      if (lease_ && lease_->contains(device.uuid)) leased_by = LeasedBy::own;
      gpus.push_back({device.index, leased_by, occupancy, sensors});
      if (lease_ && leased_by == LeasedBy::own) gpus.back().share = lease_->at(device.uuid);
    }
    add_gpus(sample, std::move(gpus));
    if (is_on_cpus) sample.gpu_problem.clear();
    // A lost GPU no longer tells its UUID.
    if (lease_ && !is_on_cpus &&
        std::cmp_less(std::ranges::count(sample.gpus, LeasedBy::own, &GpuReading::leased_by),
                      lease_->size())) {
      sample.gpu_problem =
          "a GPU of its lease cannot be read; inspan status shows whether it is lost";
    }
  }
  timeline_.add(std::move(sample));
  return true;
}

Diagnosis combine(std::span<const std::pair<std::string, Diagnosis>> trials) {
  Diagnosis all{.is_sure = !trials.empty()};
  std::vector<std::string> summaries;
  for (const auto& [number, diagnosis] : trials) {
    const std::string label = number.empty() ? "" : fmt::format("trial {}: ", number);
    for (const auto& [kind, evidence, advice] : diagnosis.findings)
      all.findings.push_back({kind, label + evidence, advice});
    for (const auto& note : diagnosis.notes) all.notes.push_back(label + note);
    if (!diagnosis.summary.empty()) summaries.push_back(label + diagnosis.summary);
    all.is_sure = all.is_sure && diagnosis.is_sure;
    all.watched = std::max(all.watched, diagnosis.watched);
    all.wants = std::max(all.wants, diagnosis.wants);
  }
  all.summary = join(summaries, "; ");
  return all;
}

}  // namespace inspan
