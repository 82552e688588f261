#include "recipes/images/lost_classes.h"

#include <algorithm>
#include <set>

#include "base/terminal_text.h"
#include "base/text.h"
#include "images/image_file.h"
#include "images/names.h"

namespace inspan {
namespace {

Error lost_class(const std::string& name, std::string_view part, const std::string& file,
                 const std::string& reason) {
  return Error(
      "{}\nrepair or convert its files, or remove the class",
      printable(fmt::format("the class \"{}\" has no usable {}{}image; {} is skipped, as {}", name,
                            part, part.empty() ? "" : " ", file, reason)));
}

}  // namespace

void check_no_class_is_lost(const ImageFolder& images, std::int64_t max_pixels,
                            std::string_view part) {
  std::vector<bool> is_usable(images.classes().size());
  std::map<std::int64_t, std::pair<std::string, std::string>> faults;
  for (std::int64_t i = 0; i < images.size(); ++i) {
    const std::int64_t label = images.label(i);
    if (is_usable[label]) continue;
    try {
      const ImageFile file(images.file(i), max_pixels);
      const int shrink = file.header().most_shrink;
      file.decode(file.whole(shrink), shrink);
      is_usable[label] = true;
      faults.erase(label);
    } catch (const BadImage& fault) {
      faults.try_emplace(label, images.file(i), fault.what());
    }
  }
  if (faults.empty()) return;
  const auto& [label, example] = *faults.begin();
  throw lost_class(images.classes()[label], part, example.first, example.second);
}

void check_no_folder_is_lost(const ImageFolder& images, const Path& root) {
  constexpr std::string_view other_formats =
      ".gif .heic .heif .avif .jp2 .jxl .jfif .jpe .ppm .pgm .pbm .pnm .dcm .svg .psd .exr .tga "
      ".ico .dng .cr2 .nef .arw";
  std::set<std::string> listed;
  for (std::int64_t i = 0; i < images.size(); ++i) {
    if (i == 0 || images.label(i) != images.label(i - 1))
      listed.insert(images.classes()[images.label(i)]);
  }
  for (const auto& [file, reason] : images.skipped()) {
    const Path inner = Path(file).lexically_relative(root);
    if (!inner.has_parent_path() || !inner.has_extension() ||
        !is_one_of(lowercase(inner.extension().string()), other_formats))
      continue;
    if (const std::string name = class_name(*inner.begin()); !listed.contains(name))
      throw lost_class(name, "", file, reason);
  }
}

}  // namespace inspan
