#include "tuning/sweep/parameters.h"

#include <cmath>
#include <set>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/search/expression.h"

namespace inspan {
namespace {

constexpr std::size_t most_parameters = 1000;
constexpr std::string_view distributions =
    "constant categorical categorical_w_probabilities int_uniform uniform q_uniform log_uniform "
    "log_uniform_values q_log_uniform q_log_uniform_values inv_log_uniform inv_log_uniform_values "
    "normal q_normal log_normal q_log_normal beta q_beta";

constexpr std::string_view parameter_keys =
    "values value min max distribution q mu sigma probabilities parameters a b";

bool is_whole(double value) {
  return value == std::floor(value);
}

class ParameterReader {
 public:
  ParameterReader(const YamlFile& file, const YamlNode& node, std::string name, const Notify& note,
                  bool is_grid)
      : file_(file), node_(node), name_(std::move(name)), note_(note), is_grid_(is_grid) {}

  Parameter read() {
    if (node_.kind == YamlNode::Kind::scalar && is_range_expression(node_.text))
      return from_expression(node_.text);
    if (node_.kind != YamlNode::Kind::map) {
      fail(node_, node_.kind == YamlNode::Kind::list
                      ? "needs \"values:\" before its list"
                      : R"(needs "value:", "values:", or "min:" and "max:")");
    }
    const YamlNode* named = node_.find("distribution");
    if (named != nullptr) distribution_ = file_.word(*named, distributions);
    file_.require_keys(node_, parameter_keys, note_);
    if (named == nullptr) distribution_ = implied_distribution();
    const bool is_listed = distribution_ == "constant" || distribution_.starts_with("categorical");
    Parameter parameter = is_listed ? read_choices() : read_range();
    for (const auto& child : node_.children) {
      if (&child == named || used_.contains(child.key) || !is_one_of(child.key, parameter_keys))
        continue;
      const auto fault = fmt::format("is {}, which takes no \"{}\"", distribution_, child.key);
      // With one of these, it is not clear which values are meant.
      if (is_one_of(child.key, "values value min max")) fail(child, fault);
      remark(fault + ", so that is not used");
    }
    return parameter;
  }

 private:
  [[noreturn]] void fail(const YamlNode& where, std::string_view fault) const {
    file_.fail(where, fmt::format("\"{}\" {}", name_, fault));
  }
  void remark(std::string_view text) const {
    note_(file_.at(node_, fmt::format("\"{}\" {}", name_, text)));
  }

  const YamlNode& need(const std::string& key) {
    used_.insert(key);
    if (const YamlNode* found = node_.find(key)) return *found;
    fail(node_, fmt::format("is {}, so it needs \"{}\"", distribution_, key));
  }
  double number_or(const std::string& key, double fallback) {
    return node_.find(key) != nullptr ? file_.number(need(key)) : fallback;
  }

  std::string implied_distribution() const {
    if (node_.find("value") != nullptr) return "constant";
    if (node_.find("values") != nullptr) return "categorical";
    const YamlNode* low = node_.find("min");
    const YamlNode* high = node_.find("max");
    if (node_.find("q") != nullptr) return "q_uniform";
    if (low == nullptr || high == nullptr)
      fail(node_, R"(needs "value", "values", or both "min" and "max")");
    return low->to_json().is_number_integer() && high->to_json().is_number_integer() ? "int_uniform"
                                                                                     : "uniform";
  }

  Parameter read_choices() {
    const bool is_constant = distribution_ == "constant";
    const YamlNode& values = need(is_constant ? "value" : "values");
    if (!is_constant && (values.kind != YamlNode::Kind::list || values.children.empty())) {
      fail(values, "needs a list of one or more values, as in [32, 64]");
    }
    if (node_.find("probabilities") != nullptr) {
      need("probabilities");
      remark("has probabilities, which are not used: each value is as likely as the others");
    }
    Parameter parameter{.name = name_, .kind = Parameter::Kind::choice, .step = 1};
    std::set<Json> seen;
    for (const auto& item : is_constant ? std::span(&values, 1) : std::span(values.children)) {
      const Json value = item.to_json();
      if (!seen.insert(value).second) {
        remark(fmt::format("has the value {} twice, which counts once",
                           shorten(dump_json(value), 60)));
        continue;
      }
      parameter.choices.push_back(choice_from(value));
      if (value.is_string()) parameter.choices.back().quoted = true;
    }
    parameter.high = static_cast<double>(parameter.choices.size() - 1);
    return parameter;
  }

  std::pair<double, double> read_bounds() {
    const bool is_log = contains(distribution_, "log");
    if (distribution_.ends_with("beta")) {
      used_.insert({"a", "b"});
      remark(fmt::format("is {}, which is searched evenly from 0 to 1", distribution_));
      return {0, 1};
    }
    if (distribution_.ends_with("normal")) {
      const double mean = number_or("mu", 0);
      const double deviation = number_or("sigma", 1);
      if (deviation <= 0)
        fail(need("sigma"), fmt::format("needs a \"sigma\" above 0 (got {})", deviation));
      remark(fmt::format("is {}, which is searched evenly within two sigma of mu", distribution_));
      const auto end = [&](double sigmas) {
        return is_log ? std::exp(mean + (sigmas * deviation)) : mean + (sigmas * deviation);
      };
      return {end(-2), end(2)};
    }
    const double low = file_.number(need("min"));
    const double high = file_.number(need("max"));
    if (low > high)
      fail(need("min"), fmt::format(R"(has "min" above "max" ({} and {}); swap them)", low, high));
    if (!is_log) return {low, high};
    if (distribution_.ends_with("_values")) {
      if (low > 0) return {low, high};
      fail(need("min"), fmt::format("uses a log scale, so \"min\" must be above 0 (got {})\ngive "
                                    "the smallest value to try, such as 1e-6",
                                    low));
    }
    if (distribution_.starts_with("inv_")) return {std::exp(-high), std::exp(-low)};
    if (low > 0 && high <= 1) {
      remark(
          fmt::format("is {0}, whose bounds are exponents, so it runs from {1} to {2}; did you "
                      "mean {0}_values?",
                      distribution_, brief_number(std::exp(low)), brief_number(std::exp(high))));
    }
    return {std::exp(low), std::exp(high)};
  }

  Parameter read_range() {
    const bool is_log = contains(distribution_, "log");
    auto [low, high] = read_bounds();
    if (distribution_ == "int_uniform")
      return from_expression(fmt::format("int({},{})", low, high));
    if (!distribution_.starts_with("q_"))
      return from_expression(fmt::format("{}uniform({},{})", is_log ? "log" : "", low, high));

    const double step = number_or("q", 1);
    if (step <= 0) fail(need("q"), fmt::format("needs a \"q\" above 0 (got {})", step));
    // W&B's grid steps from the lower bound, while its other methods round to multiples.
    if (is_grid_ && distribution_ == "q_uniform") {
      const bool are_whole = is_whole(step) && is_whole(low);
      const double last = low + (step * std::floor(((high - low) / step) + 1e-9));
      return from_expression(
          fmt::format("{}({},{:.15g},{})", are_whole ? "int" : "uniform", low, last, step));
    }
    const auto multiple = [&](double steps) { return fmt::format("{:.15g}", steps * step); };
    const double first = std::ceil((low / step) - 1e-9);
    const double last = std::floor((high / step) + 1e-9);
    if (std::max(first, is_log ? 1 : first) > last)
      fail(node_, fmt::format("has no multiple of {} from {} to {}; use a smaller \"q\"", step, low,
                              high));
    Parameter parameter = from_expression(
        fmt::format("{}({},{},{})", is_whole(step) ? "int" : "uniform",
                    multiple(std::max(first, is_log ? 1 : first)), multiple(last), step));
    parameter.log = is_log;
    return parameter;
  }

  Parameter from_expression(const std::string& text) const {
    try {
      return parse_range_expression(name_, text);
    } catch (const UsageError& error) {
      file_.fail(node_, split(error.what(), '\n').front());
    }
  }

  const YamlFile& file_;
  const YamlNode& node_;
  std::string name_;
  const Notify& note_;
  bool is_grid_;
  std::string distribution_;
  std::set<std::string> used_;
};

void read_group(const YamlFile& file, const YamlNode& group, const std::vector<std::string>& outer,
                const Notify& note, bool is_grid, std::vector<Declaration>& all) {
  if (group.kind != YamlNode::Kind::map || group.children.empty()) {
    file.fail(
        group,
        R"("parameters" needs names under it, each with its "values" or its "min" and "max")");
  }
  for (const auto& node : group.children) {
    if (!is_printable_name(node.key)) file.fail(node, "a parameter needs a printable name");
    if (all.size() == most_parameters)
      file.fail(node, fmt::format("this is past the limit of {} parameters", most_parameters));
    auto path = outer;
    path.push_back(node.key);
    if (const YamlNode* inner = node.find("parameters")) {
      file.require_keys(node, "parameters");
      read_group(file, *inner, path, note, is_grid, all);
    } else {
      all.push_back(
          {.parameter = ParameterReader(file, node, join(path, "."), note, is_grid).read(),
           .path = path});
    }
  }
}

}  // namespace

std::vector<Declaration> read_parameters(const YamlFile& file, const YamlNode& parameters,
                                         const Notify& note, bool is_grid) {
  std::vector<Declaration> all;
  read_group(file, parameters, {}, note, is_grid, all);
  return all;
}

}  // namespace inspan
