#include "ui/text/check_text.h"

#include "base/numbers.h"
#include "base/secrets.h"
#include "tuning/search/distribution.h"
#include "ui/text/trial_format.h"

namespace inspan {

std::string check_text(const TrialCheck& check, const std::string& metric) {
  Facts facts{{"command", shell_line_without_passwords(check.command)},
              {"parameters", settings_text({.settings = check.settings})}};
  if (check.value) {
    facts.emplace_back("metric", fmt::format("{}={}", metric, brief_number(check.value->value)));
    if (!check.source.empty()) facts.back().second += fmt::format(" at step {}", check.value->step);
    facts.emplace_back("source", check.source.empty() ? "what the function returns"
                                                      : describe_source(check.source));
  }
  for (const auto& [id, values] : check.seen)
    facts.emplace_back("seen",
                       fmt::format("{} (from {})", metrics_text(values), describe_source(id)));
  for (const auto& warning : check.warnings) facts.emplace_back("warning", warning);
  if (!check.failure.empty() && !check.output.empty()) facts.emplace_back("output", check.output);
  return facts_text(facts);
}

Json check_json(const TrialCheck& check, const std::string& metric) {
  Json seen = Json::object();
  for (const auto& [id, values] : check.seen) {
    for (const auto& [name, value] : values) seen[id][name] = number_to_json(value);
  }
  return {{"command", shell_line_without_passwords(check.command)},
          {"params", to_external(check.settings)},
          {"metric", metric},
          {"value", check.value ? number_to_json(check.value->value) : Json()},
          {"source", text_or_null(check.source)},
          {"seen", seen},
          {"warnings", check.warnings},
          {"failure", text_or_null(check.failure)}};
}

}  // namespace inspan
