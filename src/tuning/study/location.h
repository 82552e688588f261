#pragma once

#include <string>
#include <string_view>

#include "machine/os/fd.h"

namespace inspan {

inline constexpr std::string_view default_storage = "inspan-runs/studies.db";

// Where studies are kept: an SQLite file, or a PostgreSQL server.
struct Location {
  Path file;
  std::string server;  // a URL, which may hold a password

  bool is_server() const { return !server.empty(); }
  // For messages, and for Optuna. Neither has the password.
  std::string name() const;
  std::string url() const;

  // A study's folder is recorded relative to this, so that both can be moved together.
  Path home() const;
  // Where new studies get their folders, relative to `home`.
  Path studies_folder() const;
};

// What `--storage` names: a URL as in Optuna, or a plain path.
Location parse_storage(std::string_view url);

}  // namespace inspan
