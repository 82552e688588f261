#pragma once

#include <span>
#include <string>

#include "ui/cli/subcommand.h"

namespace inspan {

// The shells' scripts call `inspan __complete WORD...` with the words up to the cursor.
inline constexpr std::string_view complete_request = "__complete";

// What the last word may become, each as a line "WORD<tab>HELP". Of "--option=value" it completes
// the value alone. With none, the shell offers files.
std::string complete(std::span<const Subcommand> subcommands, std::span<const std::string> words);

// A fixed list, parted by spaces.
Subcommand::Offer offer_words(std::string_view words);

// The ids and names of the user's jobs, with their commands.
Subcommand::Offer offer_jobs(bool only_alive);

// The studies of the default database, or of the file that --storage names.
Candidates offer_studies(std::span<const std::string> words);

}  // namespace inspan
