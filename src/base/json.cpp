#include "base/json.h"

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

}  // namespace inspan
