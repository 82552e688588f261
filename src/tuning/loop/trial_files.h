#pragma once

#include <optional>
#include <set>
#include <string>

#include "tuning/study/catalog.h"

// What a search does with the files that its trials write.
namespace inspan {

// By its name. Scripts keep such a file open, and add to it all the time.
bool is_log(const Path& file);

// Whether a checkpoint may be half written: a file in `folder` other than a log is among
// `open_files`, or has changed within `quiet`.
bool is_being_saved(const Path& folder, const std::set<std::string>& open_files,
                    Clock::duration quiet);

// Says that `folder` has what a trial has saved in the stint that began at `start`.
void mark_checkpoint(const Path& folder, WallTime start);
// False on another machine, and once the files have been removed.
bool holds_checkpoint(const Path& folder, const Trial& trial);

// For --keep-best. Never a log, or what a link leads to. Returns how much it has freed.
Bytes remove_large_files(const Path& folder);

}  // namespace inspan
