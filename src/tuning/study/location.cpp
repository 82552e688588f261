#include "tuning/study/location.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/secrets.h"
#include "base/text.h"

namespace inspan {
namespace {

// SQLAlchemy's driver, as in "postgresql+psycopg2", is dropped.
Location on_server(std::string_view url) {
  const auto rest = url.substr(url.find("://") + 3);
  // libpq would take a piece of such a password for the host, and show it in an error.
  const auto user = rest.substr(0, rest.rfind('@') == std::string_view::npos ? 0 : rest.rfind('@'));
  if (user.find_first_of("@/?") != std::string_view::npos) {
    throw UsageError(
        R"(--storage has "@", "/" or "?" in a name or password; write %40, %2F or %3F)");
  }
  return {.server = "postgresql://" + std::string(rest)};
}

}  // namespace

Location parse_storage(std::string_view url) {
  constexpr std::string_view sqlite = "sqlite:///";
  std::string_view file = url;
  if (url.starts_with(sqlite)) {
    file.remove_prefix(sqlite.size());
    // Optuna needs a timeout for busy databases, and we wait for those anyway.
    if (const auto at = file.find("?timeout=");
        at != std::string_view::npos && parse_real(file.substr(at + 9)))
      file = file.substr(0, at);
    if (contains(file, "?"))
      throw UsageError("--storage takes no options after \"?\" but timeout (got {})", url);
  } else if (url.starts_with("sqlite:")) {
    throw UsageError(
        "--storage needs three slashes before a relative path and four before an absolute one, as "
        "in sqlite:///studies.db (got {})",
        url);
  } else if (const auto end = url.find("://"); end != std::string_view::npos) {
    if (is_one_of(split(url.substr(0, end), '+').front(), "postgresql postgres"))
      return on_server(url);
    // Only the scheme is shown: the rest may hold a password.
    throw UsageError(
        "--storage does not support {}; use postgresql://..., sqlite:///FILE or a path",
        url.substr(0, end));
  } else if (hide_passwords(url) != url || url.starts_with("postgresql:")) {
    throw UsageError("--storage takes a server as postgresql://USER:PASSWORD@HOST/DATABASE");
  }
  if (file.empty() || file == ":memory:") throw UsageError("--storage needs the name of a file");
  if (file.starts_with("~/")) {
    throw UsageError("the shell did not expand \"~\" in --storage {}; use $HOME", url);
  }
  if (std::error_code ignored;
      file.ends_with('/') || std::filesystem::is_directory(file, ignored)) {
    throw UsageError("--storage {} is a folder; name a file in it, such as studies.db", url);
  }
  return {.file = file};
}

std::string Location::name() const {
  return is_server() ? hide_passwords(server) : file.string();
}

std::string Location::url() const {
  return is_server() ? name() : "sqlite:///" + std::filesystem::absolute(file).string();
}

Path Location::home() const {
  return (is_server() ? Path(default_storage) : file).parent_path();
}

Path Location::studies_folder() const {
  if (is_server()) return "postgresql-trials";
  return file.filename() == Path(default_storage).filename() ? ""
                                                             : file.stem().string() + "-trials";
}

}  // namespace inspan
