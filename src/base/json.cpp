#include "base/json.h"

#include <cmath>

#include "base/numbers.h"

namespace inspan {

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text) {
  // Copying and printing a value recurse, so depth has to be bounded on the way in.
  bool too_deep = false;
  const auto check_depth = [&](int depth, Json::parse_event_t, const Json&) {
    too_deep = too_deep || depth > 32;
    return !too_deep;
  };
  Json value = Json::parse(text, check_depth, false);
  if (too_deep || value.is_discarded()) return nullptr;
  return value;
}

Json number_to_json(double value) {
  return std::isfinite(value) ? Json(value) : Json(brief_number(value));
}

std::optional<double> number_from_json(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value == "nan" || value == "inf" || value == "-inf")
    return parse_real(value.get<std::string>());
  return std::nullopt;
}

std::optional<std::uint64_t> count_in(const Json& object, const char* key) {
  if (!object.contains(key) || !object[key].is_number_unsigned()) return std::nullopt;
  return object[key].get<std::uint64_t>();
}

}  // namespace inspan
