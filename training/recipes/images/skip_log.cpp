#include "recipes/images/skip_log.h"

#include <fmt/format.h>

#include "base/messages.h"
#include "base/terminal_text.h"
#include "comm/bytes.h"
#include "images/names.h"

namespace inspan {
namespace {

constexpr std::size_t most_named = 100;

Json list_of(const SkippedFiles& files) {
  Json list = Json::array();
  for (const auto& [path, reason] : files)
    list.push_back({{"path", as_utf8(path)}, {"reason", reason}});
  return list;
}

}  // namespace

void SkipLog::gather(const SkippedFiles& own) {
  for (const auto& text : gather_bytes(world_, dump_json(list_of(own)))) {
    for (const Json& file : parse_json(text)) {
      const auto [entry, is_new] = files_.emplace(file.at("path"), file.at("reason"));
      if (is_new && count() <= most_named) {
        print_warning(
            fmt::format("skipped {}: {}", printable(entry->first), printable(entry->second)));
      } else if (is_new && count() == most_named + 1) {
        print_warning("more files are skipped, which only the JSON output names");
      }
    }
  }
}

void SkipLog::restore(const Json& files) {
  for (const Json& file : files) files_.emplace(file.at("path"), file.at("reason"));
}

Json SkipLog::to_json() const {
  return list_of(files_);
}

}  // namespace inspan
