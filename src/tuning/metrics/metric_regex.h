#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace inspan {

// The user's own pattern for the metric, in the syntax of Python and Perl. The value is the group
// named "value", or else the first group; a group named "step" gives the step.
class MetricRegex {
 public:
  struct Match {
    std::string_view value;
    std::string_view step;
  };

  // Throws a UsageError for a bad pattern.
  explicit MetricRegex(const std::string& pattern);

  // The last match on the line.
  std::optional<Match> find(std::string_view line) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  int value_group_ = 1;
  int step_group_ = -1;
};

}  // namespace inspan
