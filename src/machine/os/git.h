#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/os/fd.h"

// The git repository around the working folder, as the user's own git sees it.
namespace inspan {

// Empty outside a repository, before its first commit, or without git.
std::string checked_out_commit();

// What git prints for these arguments. Throws with git's own words if it fails.
std::string git_output(const std::vector<std::string>& arguments);

}  // namespace inspan
