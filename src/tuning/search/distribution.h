#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "tuning/search/space.h"

// Parameters and their values in the JSON that Optuna stores.
namespace inspan {

Json to_distribution(const Parameter& parameter);

// Absent for anything but the three distributions that Optuna has written since its release 3.
std::optional<Parameter> from_distribution(std::string name, const Json& distribution);

// Whether Optuna would take them for the same distribution.
bool is_same_distribution(const Parameter& a, const Parameter& b);

// A number, a boolean or null where its text spells one, and else a string.
Json choice_value(const Choice& choice);
Choice choice_from(const Json& value);

// The value as Optuna shows it.
Json to_external(const Parameter& parameter, double value);
// An object, by name.
Json to_external(std::span<const Setting> settings);
std::optional<double> from_external(const Parameter& parameter, const Json& external);

// A trial's value for `parameter`, which may have another range than the trial's own. `planned` are
// values by name for what it has not asked for yet, or null. Absent if it has none that fits.
std::optional<double> value_in(std::span<const Setting> settings, const Json& planned,
                               const Parameter& parameter);
std::optional<Point> point_in(std::span<const Setting> settings, const Json& planned,
                              std::span<const Parameter* const> parameters);

}  // namespace inspan
