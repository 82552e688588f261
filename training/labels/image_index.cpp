#include "labels/image_index.h"

#include "base/text.h"
#include "images/listing.h"
#include "images/names.h"

namespace inspan {

ImageIndex::ImageIndex(Path root)
    : root_(std::move(root)),
      whole_root_(std::filesystem::absolute(root_ / "").lexically_normal().parent_path()) {
  SkippedFiles ignored;
  for (const auto& folder : find_folders(root_, /*with_root=*/true, ignored)) {
    for (const Path name : split(folder.names, '\0')) {
      if (name.empty()) continue;
      paths_[class_name(name)].push_back(folder.path / name);
      if (name.has_extension()) paths_[class_name(name.stem())].push_back(folder.path / name);
    }
  }
}

std::vector<Path> ImageIndex::find(const std::string& name) const {
  const Path given = Path(replace_all(name, "\\", "/")).lexically_normal();
  std::vector<Path> exact;
  std::vector<Path> deeper;
  if (const auto named = paths_.find(class_name(given.filename())); named != paths_.end()) {
    const std::string wanted = "/" + class_name(given.parent_path());
    for (const Path path : named->second) {
      const std::string folder = "/" + class_name(path.parent_path());
      if (folder == wanted) exact.push_back(path);
      if (wanted == "/" || folder.ends_with(wanted)) deeper.push_back(path);
    }
  }
  if (!exact.empty()) return exact;
  // It may be absolute, or be a file that the listing leaves out.
  if (std::error_code ignored; std::filesystem::is_regular_file(root_ / given, ignored)) {
    const Path inner = given.lexically_relative(whole_root_);
    return {given.is_absolute() && *inner.begin() != ".." ? inner : given};
  }
  if (!deeper.empty() || !given.has_parent_path()) return deeper;
  // It may lead to the root from elsewhere, as on the computer where it was written.
  const Path own_name = whole_root_.filename();
  for (Path start; const Path& part : given) {
    start /= part;
    if (part == own_name && start != given) return find(given.lexically_relative(start));
  }
  return {};
}

}  // namespace inspan
