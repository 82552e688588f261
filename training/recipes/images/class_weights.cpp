#include "recipes/images/class_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "images/names.h"

namespace inspan {
namespace {

// A class's name may have a comma in it, so an entry ends at the first comma after its number.
std::vector<double> named_weights(std::string_view option,
                                  const std::vector<std::string>& classes) {
  std::vector<double> weights(classes.size(), 1);
  std::set<std::string> named;
  for (std::string_view rest = option; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(',', rest.find('=')));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    const std::size_t equals = entry.rfind('=');
    const double weight = parse_real(trim(entry.substr(equals + 1))).value_or(NAN);
    if (equals == std::string_view::npos || !std::isfinite(weight) || weight <= 0) {
      throw UsageError(
          "--class-weights takes balanced, or weights above 0 such as cat=2,dog=0.5 (got \"{}\")",
          entry);
    }
    const std::string name = class_name(std::string(trim(entry.substr(0, equals))));
    const auto found = std::ranges::find(classes, name);
    if (found == classes.end())
      throw UsageError("--class-weights names \"{}\", which is no class{}", name,
                       suggestion(name, classes));
    if (!named.insert(name).second) throw UsageError("--class-weights names \"{}\" twice", name);
    weights[found - classes.begin()] = weight;
  }
  return weights;
}

}  // namespace

std::vector<double> class_weights_for(const std::string& option, const ImageFolder& training) {
  if (option == "none") return {};
  std::vector<double> counts(training.classes().size());
  for (std::int64_t i = 0; i < training.size(); ++i) ++counts[training.label(i)];
  std::vector<double> weights;
  if (option == "balanced") {
    for (const double count : counts) weights.push_back(1 / count);
  } else {
    weights = named_weights(option, training.classes());
  }
  const double total = std::inner_product(counts.begin(), counts.end(), weights.begin(), 0.0);
  for (double& weight : weights) weight *= static_cast<double>(training.size()) / total;
  return weights;
}

}  // namespace inspan
