#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/units.h"

namespace inspan {

struct Finding {
  std::string kind;
  std::string evidence;
  std::string advice;
};

struct Diagnosis {
  std::vector<Finding> findings;   // most important first
  std::vector<std::string> notes;  // what could not be seen, or not yet told
  bool is_sure = false;            // that there is nothing more to find
  Seconds watched{};
  Seconds wants{};  // how much more watching would make it sure; zero if none would
  std::string summary;

  // The first finding's kind, "healthy" or "unknown".
  std::string health() const;
  // Leaves it unsure, for a reason.
  void doubt(std::string note, Seconds more = 0s);
};

// What `inspan why --json` prints. A keeper publishes the same, and may be of another release.
Json to_json(const Diagnosis& diagnosis);
std::optional<Diagnosis> parse_diagnosis(const Json& json);

// "34%", from a share.
std::string percent(double share);

}  // namespace inspan
