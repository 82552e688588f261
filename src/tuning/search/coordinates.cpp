#include "tuning/search/coordinates.h"

#include <algorithm>
#include <numeric>

#include "base/numbers.h"

namespace inspan {
namespace {

double number_in(const Choice& choice) {
  return choice.quoted ? NAN : parse_real(choice.text).value_or(NAN);
}

}  // namespace

Coordinates::Coordinates(const Space& space) : space_(space) {
  for (const auto& parameter : space) {
    const auto& choices = parameter.choices;
    auto& order = choice_orders_.emplace_back(choices.size());
    std::iota(order.begin(), order.end(), 0);
    unordered_.push_back(
        std::ranges::any_of(choices, [](const Choice& c) { return std::isnan(number_in(c)); }));
    if (unordered_.back()) continue;
    std::ranges::sort(order, {},
                      [&](std::size_t i) { return std::pair(number_in(choices[i]), i); });
  }
}

Places Coordinates::of_trials(const History& history, std::span<const std::size_t> trials) const {
  Places places(trials.size(), space_.size());
  for (std::size_t p = 0; p < space_.size(); ++p) {
    const auto& order = choice_orders_[p];
    std::vector<float> unit_of_choice(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) {
      unit_of_choice[order[i]] = static_cast<float>(space_[p].to_unit(static_cast<double>(i)));
    }
    auto column = places.col(static_cast<Eigen::Index>(p));
    std::ranges::transform(trials, column.begin(), [&](std::size_t trial) {
      const float unit = history.units(p)[trial];
      if (order.empty()) return unit;
      return unit_of_choice[static_cast<std::size_t>(unit * static_cast<float>(order.size()))];
    });
  }
  return places;
}

Point Coordinates::point_at(const Place& place) const {
  Point point;
  for (const float unit : place) {
    const auto& order = choice_orders_[point.size()];
    const double value = space_[point.size()].from_unit(unit);
    point.push_back(order.empty() ? value : static_cast<double>(order[std::lround(value)]));
  }
  return point;
}

float Coordinates::snap(std::size_t parameter, double unit) const {
  const Parameter& axis = space_[parameter];
  const auto count = static_cast<double>(axis.value_count().value_or(0));
  unit = std::clamp(unit, 0.0, 1.0);
  if (count == 0) return static_cast<float>(unit);
  if (axis.log) return static_cast<float>(axis.to_unit(axis.from_unit(unit)));
  return static_cast<float>((std::min(std::floor(unit * count), count - 1) + 0.5) / count);
}

Place Coordinates::nearest_to(Place place) const {
  for (std::size_t p = 0; float& unit : place) unit = snap(p++, unit);
  return place;
}

Place Coordinates::draw(Random& random) const {
  Place place(space_.size());
  for (std::size_t p = 0; float& unit : place) unit = snap(p++, random.uniform());
  return place;
}

float Coordinates::move(std::size_t parameter, float from, double scale, Random& random) const {
  // A step too small to reach another of a few values would be wasted.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const auto count = space_[parameter].value_count();
    const double width = count ? std::max(scale, 1.2 / static_cast<double>(*count)) : scale;
    const float to = snap(
        parameter, unordered_[parameter] ? random.uniform() : from + (width * random.normal()));
    if (to != from) return to;
  }
  return from;
}

Place Coordinates::mutate(Place place, double scale, Random& random) const {
  const std::size_t certain = random.below(space_.size());
  // Mostly a few parameters, and now and then nearly all.
  const double chance = std::pow(random.uniform(), 3);
  for (std::size_t p = 0; float& unit : place) {
    if (p == certain || random.uniform() < chance) unit = move(p, unit, scale, random);
    ++p;
  }
  return place;
}

}  // namespace inspan
