#include "recipes/image_sets.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "state/files.h"

namespace inspan {
namespace {

// The first of the space-separated `names`, in any case.
std::optional<Path> folder_named(const Path& parent, std::string_view names) {
  for (const std::string_view name : split(names, ' ')) {
    std::error_code error;
    if (std::filesystem::is_directory(parent / name, error)) return parent / name;
    for (const auto& entry : std::filesystem::directory_iterator(parent, error)) {
      if (lowercase(entry.path().filename().string()) == name && entry.is_directory(error))
        return entry.path();
    }
  }
  return std::nullopt;
}

void check_outside(const Path& out, const Path& images) {
  const Path inner = std::filesystem::weakly_canonical(std::filesystem::absolute(out));
  const Path outer = std::filesystem::canonical(images);
  if (std::ranges::mismatch(outer, inner).in1 != outer.end()) return;
  throw UsageError("--out {} lies within {}, where it would be taken for a class; choose another",
                   out.string(), images.string());
}

// A class can be called "train" too, but then it holds images rather than folders.
bool holds_folders(const Path& folder) {
  std::error_code error;
  return std::ranges::any_of(std::filesystem::directory_iterator(folder, error), [&](auto& entry) {
    return entry.is_directory(error) && !entry.path().filename().string().starts_with('.');
  });
}

}  // namespace

ImageSets find_image_sets(const ImageSettings& settings, const Path& out) {
  if (std::error_code ignored; !std::filesystem::is_directory(settings.folder, ignored))
    throw UsageError("{} is not a folder", settings.folder);
  auto train = folder_named(settings.folder, "train training");
  const auto val = folder_named(settings.folder, "val valid validation");
  if (train && !val && !holds_folders(*train)) train.reset();
  const Path root = train.value_or(settings.folder);
  check_outside(out, root);
  const ImageFolder all(root);
  if (all.classes().size() < 2) {
    throw UsageError(
        "{} has only the class \"{}\"; it needs a folder of images for each of two or "
        "more",
        root.string(), all.classes().front());
  }
  if (train && val) {
    check_outside(out, *val);
    return {all, ImageFolder(*val, all.classes())};
  }
  const auto [rest, part] = all.split(settings.val_fraction, settings.seed);
  if (part.size() == 0)
    throw UsageError("each class in {} has one image, which leaves none to validate on",
                     root.string());
  return {rest, part, true};
}

}  // namespace inspan
