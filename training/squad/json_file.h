#pragma once

#include <functional>
#include <string>

#include <nlohmann/json.hpp>

#include "core/files.h"

namespace inspan {

// Json keeps an object's keys in order, and finds one by reading them all.
using LargeJson = nlohmann::json;

// Calls `take` with the file's one value and a line of 0, or with each value of JSON Lines and its
// line. What is wrong with the file, or what `take` throws, is thrown with its name. It may have
// up to 1 GiB, and nest 32 deep.
void read_json_values(const Path& file,
                      const std::function<void(const LargeJson&, std::size_t line)>& take);

// Null where `object` is none, or has no such key.
const LargeJson& field_of(const LargeJson& object, const char* key);

// That of a question, as text. Empty unless it is text or a whole number.
std::string id_in(const LargeJson& record);

}  // namespace inspan
