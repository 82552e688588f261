#include "tuning/search/distribution.h"

#include <cmath>

#include "base/numbers.h"
#include "base/text.h"

namespace inspan {
namespace {

// What the samplers rely on, and the range expressions check one by one.
bool is_searchable(const Parameter& p) {
  const bool integer = p.kind == Parameter::Kind::integer;
  const double largest = std::max(std::abs(p.low), std::abs(p.high));
  return p.low <= p.high && largest < (integer ? 0x1p53 : 1e300) &&
         (!p.log || p.low > p.step / 2) &&
         (p.step == 0 ? !integer : p.step > 0 && (p.high - p.low) / p.step < 0x1p53);
}

}  // namespace

Json choice_value(const Choice& choice) {
  if (choice.quoted) return choice.text;
  if (is_one_of(choice.text, "True true False false")) return lowercase(choice.text) == "true";
  if (is_one_of(choice.text, "None null")) return nullptr;
  if (const auto integer = parse_integer(choice.text)) return *integer;
  const auto real = parse_real(choice.text);
  return real && std::isfinite(*real) ? Json(*real) : Json(choice.text);
}

Choice choice_from(const Json& value) {
  if (value.is_string()) {
    const auto text = value.get<std::string>();
    return {.text = text, .quoted = !choice_value({.text = text}).is_string()};
  }
  // As Python spells them.
  if (value.is_boolean()) return {.text = value ? "True" : "False"};
  return {.text = value.is_null() ? "None" : dump_json(value)};
}

Json to_distribution(const Parameter& parameter) {
  Json attributes;
  if (parameter.kind == Parameter::Kind::choice) {
    for (const auto& choice : parameter.choices) {
      attributes["choices"].push_back(choice_value(choice));
    }
    return {{"name", "CategoricalDistribution"}, {"attributes", attributes}};
  }
  const bool integer = parameter.kind == Parameter::Kind::integer;
  attributes = {
      {"low", to_external(parameter, parameter.low)},
      {"high", to_external(parameter, parameter.high)},
      {"step", parameter.step > 0 ? to_external(parameter, parameter.step) : Json()},
      // Optuna has no log scale with steps, so that is stored as linear.
      {"log", parameter.log && (parameter.step == 0 || (integer && parameter.step == 1))}};
  return {{"name", integer ? "IntDistribution" : "FloatDistribution"}, {"attributes", attributes}};
}

std::optional<Parameter> from_distribution(std::string name, const Json& distribution) {
  Parameter parameter{.name = std::move(name)};
  try {
    const Json& kind = distribution.at("name");
    const Json& attributes = distribution.at("attributes");
    if (kind == "CategoricalDistribution") {
      for (const Json& value : attributes.at("choices")) {
        parameter.choices.push_back(choice_from(value));
      }
      parameter.kind = Parameter::Kind::choice;
      parameter.high = static_cast<double>(parameter.choices.size()) - 1;
      parameter.step = 1;
      return parameter.choices.empty() ? std::nullopt : std::optional(parameter);
    }
    if (kind != "IntDistribution" && kind != "FloatDistribution") return std::nullopt;
    if (kind == "IntDistribution") parameter.kind = Parameter::Kind::integer;
    parameter.low = attributes.at("low");
    parameter.high = attributes.at("high");
    parameter.log = attributes.at("log");
    if (!attributes.at("step").is_null()) parameter.step = attributes.at("step");
    return is_searchable(parameter) ? std::optional(parameter) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

bool is_same_distribution(const Parameter& a, const Parameter& b) {
  return to_distribution(a) == to_distribution(b);
}

Json to_external(const Parameter& parameter, double value) {
  if (parameter.kind == Parameter::Kind::real) return value;
  if (parameter.kind == Parameter::Kind::integer) return std::llround(value);
  return choice_value(parameter.choices[static_cast<std::size_t>(value)]);
}

Json to_external(std::span<const Setting> settings) {
  Json values = Json::object();
  for (const auto& [parameter, value] : settings)
    values[parameter->name] = to_external(*parameter, value);
  return values;
}

std::optional<double> from_external(const Parameter& parameter, const Json& external) {
  if (parameter.kind != Parameter::Kind::choice) {
    return external.is_number() ? parameter.admit(external) : std::nullopt;
  }
  const Json wanted = choice_value(choice_from(external));
  for (std::size_t i = 0; i < parameter.choices.size(); ++i) {
    if (choice_value(parameter.choices[i]) == wanted) return static_cast<double>(i);
  }
  return std::nullopt;
}

std::optional<double> value_in(std::span<const Setting> settings, const Json& planned,
                               const Parameter& parameter) {
  if (const Setting* setting = find_setting(settings, parameter.name)) {
    if (setting->parameter.get() == &parameter ||
        (parameter.choices.empty() && setting->parameter->choices.empty())) {
      return parameter.admit(setting->value);
    }
    return from_external(parameter, to_external(*setting->parameter, setting->value));
  }
  if (!planned.contains(parameter.name)) return std::nullopt;
  return from_external(parameter, planned[parameter.name]);
}

std::optional<Point> point_in(std::span<const Setting> settings, const Json& planned,
                              std::span<const Parameter* const> parameters) {
  Point point;
  for (const Parameter* parameter : parameters) {
    const auto value = value_in(settings, planned, *parameter);
    if (!value) return std::nullopt;
    point.push_back(*value);
  }
  return point;
}

}  // namespace inspan
