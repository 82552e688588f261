#include "study/distribution.h"

#include <cmath>

#include "base/numbers.h"

namespace inspan {
namespace {

Json choice_value(const Choice& choice) {
  if (choice.quoted) return choice.text;
  if (const auto integer = parse_integer(choice.text)) return *integer;
  const auto real = parse_real(choice.text);
  return real && std::isfinite(*real) ? Json(*real) : Json(choice.text);
}

Choice choice_from(const Json& value) {
  if (value.is_string()) {
    const auto text = value.get<std::string>();
    return {.text = text, .quoted = choice_value({.text = text}).is_number()};
  }
  // As Python spells them.
  if (value.is_boolean()) return {.text = value ? "True" : "False"};
  return {.text = value.is_null() ? "None" : dump_json(value)};
}

}  // namespace

Json to_distribution(const Parameter& parameter) {
  Json attributes;
  if (parameter.kind == Parameter::Kind::choice) {
    for (const auto& choice : parameter.choices) {
      attributes["choices"].push_back(choice_value(choice));
    }
    return {{"name", "CategoricalDistribution"}, {"attributes", attributes}};
  }
  attributes = {{"low", to_external(parameter, parameter.low)},
                {"high", to_external(parameter, parameter.high)},
                {"step", parameter.step > 0 ? to_external(parameter, parameter.step) : Json()},
                {"log", parameter.log}};
  const bool integer = parameter.kind == Parameter::Kind::integer;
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
      return parameter;
    }
    if (kind != "IntDistribution" && kind != "FloatDistribution") return std::nullopt;
    if (kind == "IntDistribution") parameter.kind = Parameter::Kind::integer;
    parameter.low = attributes.at("low");
    parameter.high = attributes.at("high");
    parameter.log = attributes.at("log");
    if (!attributes.at("step").is_null()) parameter.step = attributes.at("step");
    return parameter;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

bool is_same_distribution(const Parameter& a, const Parameter& b) {
  return to_distribution(a) == to_distribution(b);
}

Json to_external(const Parameter& parameter, double value) {
  switch (parameter.kind) {
    case Parameter::Kind::choice:
      return choice_value(parameter.choices[static_cast<std::size_t>(value)]);
    case Parameter::Kind::integer:
      return std::llround(value);
    default:
      return value;
  }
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

}  // namespace inspan
