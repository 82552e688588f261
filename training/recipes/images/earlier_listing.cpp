#include "recipes/images/earlier_listing.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "base/file.h"
#include "base/text.h"

namespace inspan {
namespace {

bool was_listed(const Path& file) {
  if (file.has_extension() &&
      is_one_of(lowercase(file.extension().string()), ".jpg .jpeg .png .webp"))
    return true;
  // The first bytes of a JPEG, a PNG and a WebP.
  const int first = std::ifstream(file).get();
  return first == 0xff || first == 0x89 || first == 'R';
}

}  // namespace

ImageFolder as_first_release_listed(const Path& root, std::vector<std::string> classes) {
  const ImageFolder all(root);
  std::vector<std::int64_t> kept;
  std::set<std::string> names;
  for (std::int64_t i = 0; i < all.size(); ++i) {
    if (!was_listed(all.file(i))) continue;
    kept.push_back(i);
    names.insert(all.classes()[all.label(i)]);
  }
  // The usual listing also knows the skipped files, and refuses a class that is not trained on.
  if (std::ssize(kept) == all.size() ||
      (!classes.empty() && !std::ranges::includes(classes, names)))
    return ImageFolder(root, classes);
  if (classes.empty()) classes.assign(names.begin(), names.end());
  std::vector<std::pair<Path, std::int64_t>> samples;
  for (const std::int64_t i : kept) {
    const auto label = std::ranges::lower_bound(classes, all.classes()[all.label(i)]);
    samples.emplace_back(all.file(i).lexically_relative(root), label - classes.begin());
  }
  return ImageFolder::from_samples(samples, classes, root);
}

}  // namespace inspan
