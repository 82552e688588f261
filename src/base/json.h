#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace inspan {

using Json = nlohmann::ordered_json;

// Replaces broken UTF-8 where the library would throw.
std::string dump_json(const Json& value, int indent = -1);

// Null for text that is not JSON or nests more than 32 deep.
Json parse_json(std::string_view text);

// JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf".
Json number_to_json(double value);
std::optional<double> number_from_json(const Json& value);

// Absent unless `object` has a whole number from 0 under that key.
std::optional<std::uint64_t> count_in(const Json& object, const char* key);

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace inspan
