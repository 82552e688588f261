#include "machine/lease/nesting.h"

#include <algorithm>

#include "base/text.h"

namespace inspan {

std::optional<EnclosingLease> find_enclosing_lease(const Environment& environment) {
  EnclosingLease enclosing{.folder = LeaseFolder::default_path(environment),
                           .outermost_id = lookup(environment, "INSPAN_LEASE").value_or(""),
                           .inner_ids = lookup(environment, "INSPAN_NESTED").value_or("")};
  if (enclosing.outermost_id.empty()) return std::nullopt;
  const std::string ids = enclosing.outermost_id + enclosing.inner_ids;
  for (const auto id : split(ids, '/')) {
    const auto leases = live_leases(LeaseFolder(enclosing.folder));
    const auto found = std::ranges::find(leases, id, &LeaseRecord::id);
    if (found == leases.end()) return std::nullopt;
    // A job that takes all of a share has no more than that share.
    const Bytes outer_share = enclosing.record.share;
    enclosing.record = *found;
    if (found->share == 0) enclosing.record.share = outer_share;
    enclosing.folder /= LeaseFolder::subfolder_of(lease_file_name(id));
  }
  return enclosing;
}

Path folder_for_leases(const Environment& environment) {
  const auto enclosing = find_enclosing_lease(environment);
  return enclosing ? enclosing->folder : LeaseFolder::default_path(environment);
}

Environment nesting_variables(const std::string& id,
                              const std::optional<EnclosingLease>& enclosing) {
  if (!enclosing) return {{"INSPAN_LEASE", id}, {"INSPAN_NESTED", ""}};
  return {{"INSPAN_LEASE", enclosing->outermost_id},
          {"INSPAN_NESTED", enclosing->inner_ids + "/" + id}};
}

}  // namespace inspan
