#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Which files are a command's code, as far as their text shows. Paths may not exist.
namespace inspan {

// Its scripts and their config files. Data and output files are not among them.
std::vector<std::string> files_named_in(std::span<const std::string> command);

// What a Python or shell script may import or run. `roots` are the folders that modules are in.
std::vector<std::string> files_used_by(const std::string& script, std::string_view text,
                                       std::span<const std::string> roots);

}  // namespace inspan
