#include "study/location.h"

#include "base/error.h"
#include "base/text.h"

namespace inspan {

Path parse_storage(std::string_view url) {
  constexpr std::string_view sqlite = "sqlite:///";
  std::string_view file = url;
  if (url.starts_with(sqlite)) {
    file.remove_prefix(sqlite.size());
    if (contains(file, "?"))
      throw UsageError("--storage takes no options after \"?\" (got {})", url);
  } else if (url.starts_with("sqlite:")) {
    throw UsageError(
        "--storage needs three slashes before a relative path and four before an absolute one, as "
        "in sqlite:///studies.db (got {})",
        url);
  } else if (const auto end = url.find("://"); end != std::string_view::npos) {
    // Only the scheme is shown: the rest may hold a password.
    throw UsageError("--storage does not support {}; use sqlite:///FILE or a path",
                     url.substr(0, end));
  }
  if (file.empty() || file == ":memory:") throw UsageError("--storage needs the name of a file");
  if (file.starts_with("~/")) {
    throw UsageError("the shell did not expand \"~\" in --storage {}; use $HOME", url);
  }
  if (std::error_code ignored;
      file.ends_with('/') || std::filesystem::is_directory(file, ignored)) {
    throw UsageError("--storage {} is a folder; name a file in it, such as studies.db", url);
  }
  return file;
}

Path studies_folder(const Path& database) {
  if (database.filename() == Path(default_storage).filename()) return "";
  return database.stem().string() + "-trials";
}

}  // namespace inspan
