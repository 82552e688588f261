#include "tuning/loop/hosted_search.h"

namespace inspan {

HostedSearch HostedSearch::from_json(const Json& json) {
  HostedSearch search{.steers = json.at("steers"),
                      .samples = json.at("samples"),
                      .is_metric_returned = json.at("is_metric_returned"),
                      .prints = json.at("prints"),
                      .is_endless = json.at("is_endless"),
                      .is_reproducible = json.at("is_reproducible"),
                      .sweep = json.at("sweep"),
                      .identity = json.at("identity"),
                      .typed = json.at("typed"),
                      .project_folder = json.at("project_folder").get<std::string>(),
                      .snapshot = json.at("snapshot").get<std::string>(),
                      .notes = json.at("notes"),
                      .warnings = json.at("warnings")};
  if (const Json& fork = json.at("fork"); !fork.is_null())
    search.fork = {.pid = fork.at("pid"), .socket = fork.at("socket")};
  for (const Json& objective : json.at("more_objectives")) {
    search.more_objectives.push_back({objective.at(0), objective.at(1) == "maximize"
                                                           ? Direction::maximize
                                                           : Direction::minimize});
  }
  return search;
}

}  // namespace inspan
