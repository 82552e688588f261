#pragma once

#include <string>
#include <string_view>

#include "inspan/state.h"

namespace inspan {

std::string encode_safetensors(const State& state);
// `subject` names the bytes in errors.
State decode_safetensors(std::string_view bytes, const std::string& subject);

}  // namespace inspan
