#include "jobs/diagnose/finding.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace inspan {

std::string Diagnosis::health() const {
  if (!findings.empty()) return findings.front().kind;
  return is_sure ? "healthy" : "unknown";
}

void Diagnosis::doubt(std::string note, Seconds more) {
  notes.push_back(std::move(note));
  is_sure = false;
  wants = std::max(wants, more);
}

Json to_json(const Diagnosis& diagnosis) {
  Json findings = Json::array();
  for (const auto& [kind, evidence, advice] : diagnosis.findings) {
    findings.push_back({{"kind", kind}, {"evidence", evidence}, {"advice", advice}});
  }
  return {{"findings", findings},
          {"health", diagnosis.health()},
          {"notes", diagnosis.notes},
          {"summary", diagnosis.summary},
          {"seconds", std::round(diagnosis.watched.count() * 10) / 10},
          {"seconds_wanted", std::ceil(diagnosis.wants.count())}};
}

std::optional<Diagnosis> parse_diagnosis(const Json& json) {
  try {
    Diagnosis diagnosis{.notes = json.at("notes"),
                        .is_sure = json.at("health") == "healthy",
                        .watched = Seconds(json.at("seconds").get<double>()),
                        .wants = Seconds(json.at("seconds_wanted").get<double>()),
                        .summary = json.at("summary")};
    for (const auto& finding : json.at("findings")) {
      diagnosis.findings.push_back(
          {finding.at("kind"), finding.at("evidence"), finding.at("advice")});
    }
    return diagnosis;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string percent(double share) {
  return fmt::format("{:.0f}%", 100 * share);
}

}  // namespace inspan
