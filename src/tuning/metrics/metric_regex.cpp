#include "tuning/metrics/metric_regex.h"

#include <array>
#include <cstdint>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"

namespace inspan {
namespace {

PCRE2_SPTR bytes(const char* text) {
  return reinterpret_cast<PCRE2_SPTR>(text);
}

}  // namespace

MetricRegex::MetricRegex(const std::string& pattern) {
  int code = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(bytes(pattern.c_str()), pattern.size(),
                            PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code, &offset, nullptr),
              pcre2_code_free);
  if (!code_) {
    std::array<PCRE2_UCHAR, 256> message{};
    pcre2_get_error_message(code, message.data(), message.size());
    throw UsageError("--metric-regex '{}' is not valid at character {}: {}", pattern, offset,
                     reinterpret_cast<const char*>(message.data()));
  }
  step_group_ = pcre2_substring_number_from_name(code_.get(), bytes("step"));
  value_group_ = pcre2_substring_number_from_name(code_.get(), bytes("value"));
  if (value_group_ < 0) value_group_ = step_group_ == 1 ? 2 : 1;
  std::uint32_t groups = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_CAPTURECOUNT, &groups);
  if (std::cmp_less(groups, value_group_)) {
    throw UsageError(R"(--metric-regex '{}' needs a group around the value, as in 'loss (\S+)')",
                     pattern);
  }
}

std::optional<MetricRegex::Match> MetricRegex::find(std::string_view line) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create_from_pattern(code_.get(), nullptr), pcre2_match_data_free);
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
  const auto group = [&](std::ptrdiff_t number) {
    if (number < 0 || bounds[2 * number] == PCRE2_UNSET) return std::string_view();
    return line.substr(bounds[2 * number], bounds[(2 * number) + 1] - bounds[2 * number]);
  };
  std::optional<Match> last;
  for (std::size_t from = 0;
       from < line.size() &&
       pcre2_match(code_.get(), bytes(line.begin()), line.size(), from, 0, data.get(), nullptr) > 0;
       from = std::max(bounds[1], from + 1)) {
    if (!group(value_group_).empty()) last = {group(value_group_), group(step_group_)};
  }
  return last;
}

}  // namespace inspan
