#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace inspan {

struct Choice {
  std::string text;     // as it reaches the command
  bool quoted = false;  // text even if it looks like a number
};

// One dimension of a search. Its values are doubles, as Optuna stores them: the number itself, or
// the index of a choice.
struct Parameter {
  enum class Kind : std::uint8_t { real, integer, choice };

  std::string name;
  Kind kind = Kind::real;
  double low = 0;
  double high = 0;  // included, and on the grid of steps
  double step = 0;  // 0 for a continuous parameter; 1 for a choice
  bool log = false;
  std::vector<Choice> choices;

  // Absent for a continuous parameter.
  std::optional<std::uint64_t> value_count() const;
  double value_at(std::uint64_t position) const;
  // Lowers `high` onto the grid of steps.
  void end_on_a_step();
  // The allowed value that `value` stands for, forgiving rounding error, or absent if none.
  std::optional<double> admit(double value) const;

  // Samplers work on [0, 1], which each discrete value covers one cell of.
  double to_unit(double value) const;
  std::pair<double, double> unit_cell(double value) const;
  // Continuous values are rounded to about a millionth of the range, to keep commands readable.
  double from_unit(double unit) const;

  // The value as it reaches the command.
  std::string text(double value) const;
  // "loguniform(1e-05,0.1)".
  std::string describe() const;
};

// Of a parameter or an attribute. Optuna's columns hold 512 characters.
inline constexpr std::size_t longest_name = 400;

using Space = std::vector<Parameter>;
// One value for each parameter of a space.
using Point = std::vector<double>;

// A parameter's value in one trial. Trials of a Python objective each have their own parameters.
struct Setting {
  std::shared_ptr<const Parameter> parameter;
  double value = 0;
};
using Settings = std::vector<Setting>;

const Setting* find_setting(std::span<const Setting> settings, std::string_view name);
Settings settings_at(const Space& space, const Point& point);

// Absent if it is endless, or too large to count.
std::optional<std::uint64_t> point_count(const Space& space);
Point point_at(const Space& space, std::uint64_t position);

}  // namespace inspan
