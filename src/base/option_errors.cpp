#include "base/option_errors.h"

#include "base/numbers.h"
#include "base/text.h"

namespace inspan {

UsageError unknown_option(std::string_view command, std::string_view typed,
                          std::span<const std::string> known) {
  return UsageError("{0} has no option {1}{2}\nsee {0} --help", command, typed,
                    suggestion(typed, known));
}

UsageError missing_value(std::string_view option) {
  return UsageError("{} needs a value", option);
}

std::int64_t whole_number(std::string_view option, std::string_view value, std::int64_t least,
                          std::int64_t most) {
  const auto number = parse_integer(value);
  if (number && *number >= least && *number <= most) return *number;
  throw UsageError("{} must be from {} to {} (got \"{}\")", option, least, most, value);
}

void require_one_of(std::string_view option, std::string_view value, std::string_view words) {
  if (is_one_of(value, words)) return;
  const char* separator = split(words, ' ').size() == 2 ? " or " : ", ";
  throw UsageError("{} takes {} (got \"{}\"){}", option, replace_all(words, " ", separator), value,
                   suggestion(value, words));
}

}  // namespace inspan
