#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json.h"
#include "core/files.h"

namespace inspan {

// Whether it reads as a model on the Hugging Face Hub, such as timm/resnet18.a1_in1k, and is no
// path here.
bool is_hub_name(const std::string& source);

// By its name alone.
bool is_pickle(const Path& file);

// `source` is the file itself, a folder that holds `file`, or a hub name. A hub model's file comes
// from the standard cache, and the `hf` client is started only if it is not there.
Path find_model_file(const std::string& source, const std::string& file);

enum class Downloads : std::uint8_t {
  none,
  if_it_has_one,  // so that the client's failure is no news
  needed,
};

// The same for a folder or a hub name, and absent if it has no such file.
std::optional<Path> find_model_part(const std::string& source, const std::string& file,
                                    Downloads downloads);

// A hub name, or else the hash of the weights, so that they may be moved.
std::string identity_of_weights(const std::string& source);

// For a model's small files of settings.
Json read_json_object(const Path& file);

}  // namespace inspan
