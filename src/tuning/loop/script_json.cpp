#include "tuning/loop/script_json.h"

#include "tuning/search/distribution.h"

namespace inspan {

Json settings_for_script(std::span<const Setting> settings) {
  Json all = Json::object();
  for (const auto& [parameter, value] : settings)
    all[parameter->name] = {{"distribution", to_distribution(*parameter)}, {"value", value}};
  return all;
}

Settings settings_from_script(const Json& settings) {
  Settings all;
  for (const auto& [name, setting] : settings.items()) {
    auto parameter = from_distribution(name, setting.at("distribution"));
    const Json& value = setting.at("value");
    if (!parameter || !value.is_number() || name.size() > longest_name) continue;
    parameter->end_on_a_step();
    // Optuna lets a queued number lie outside its range.
    const auto admitted = parameter->admit(value);
    if (admitted || parameter->choices.empty())
      all.push_back({std::make_shared<Parameter>(*parameter), admitted.value_or(value)});
  }
  return all;
}

Json trial_for_script(const Trial& trial) {
  Json values = Json::array();
  for (const double value : trial.values) values.push_back(number_to_json(value));
  Json curve = Json::array();
  for (const auto& [step, value] : trial.curve) curve.push_back({step, number_to_json(value)});
  const auto object = [](const Json& json) { return json.is_object() ? json : Json::object(); };
  return {{"number", trial.number},
          {"state", to_string(trial.state)},
          {"values", std::move(values)},
          {"settings", settings_for_script(trial.settings)},
          {"fixed", object(trial.fixed)},
          {"curve", std::move(curve)},
          {"user_attrs", object(trial.attributes)},
          {"system_attrs", object(trial.system_attributes)},
          {"failure", trial.failure},
          {"is_paused", trial.is_paused},
          {"left_out", trial.left_out},
          {"rerun_of", or_null(trial.rerun_of)},
          {"started", trial.started ? Json(to_unix_seconds(*trial.started)) : Json()},
          {"seconds", trial.duration.value_or(0s).count()}};
}

}  // namespace inspan
