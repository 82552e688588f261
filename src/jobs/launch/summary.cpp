#include "jobs/launch/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "jobs/launch/remedy.h"
#include "machine/os/signals.h"

namespace inspan {
namespace {

std::string about(const std::vector<int>& ranks, std::string_view one, std::string_view several) {
  if (ranks.empty()) return "";
  if (ranks.size() == 1) return fmt::format("\nrank {} {}", ranks.front(), one);
  return fmt::format("\nranks {} {}", fmt::join(ranks, ", "), several);
}

}  // namespace

std::string describe(const JobResult& result, const Rendezvous& rendezvous) {
  if (!result.error.empty()) return result.error;
  if (result.failures.empty()) return "the job was stopped by " + signal_name(result.stop_signal);
  return describe(first_cause(result.failures), rendezvous.world_size() == 1);
}

std::string summarise(const JobResult& result, const Rendezvous& rendezvous,
                      const Command& command) {
  std::string text = describe(result, rendezvous);
  if (!result.error.empty() || result.failures.empty()) return text;
  const RankFailure& cause = first_cause(result.failures);
  if (cause.lost_peer && rendezvous.cluster.nodes > 1) {
    text =
        fmt::format("another node failed or died; the ranks here are only its victims\n{}", text);
  } else if (cause.lost_peer) {
    text += "\nit is the victim of a rank that ended early, or closed its process group";
  }
  if (!result.about_shares.empty()) text += "\n" + result.about_shares;
  if (const auto remedy = remedy_for(cause, command)) text += "\n" + *remedy;

  std::vector<int> victims;
  std::vector<int> others;
  for (const auto& failure : result.failures) {
    if (&failure != &cause) (failure.lost_peer ? victims : others).push_back(failure.rank);
  }
  return text + about(others, "failed too", "failed too") +
         about(victims, "is a victim: it only lost its peer",
               "are victims: they only lost their peer") +
         about(result.stopped_ranks, "was stopped because of it", "were stopped because of it");
}

}  // namespace inspan
