#include "recipes/images/image_sets.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "images/listing.h"
#include "images/names.h"
#include "labels/label_file.h"
#include "recipes/images/earlier_listing.h"
#include "recipes/images/lost_classes.h"

namespace inspan {
namespace {

std::vector<Path> folders_in(const Path& parent) {
  std::vector<Path> folders;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(parent, error)) {
    if (!is_litter(entry.path().filename().string()) && entry.is_directory(error))
      folders.push_back(entry.path());
  }
  std::ranges::sort(folders);
  return folders;
}

// The first of the space-separated `names`, in any case, but rather in lower case.
std::optional<Path> folder_named(const std::vector<Path>& folders, std::string_view names) {
  for (const std::string_view name : split(names, ' ')) {
    const auto found = std::ranges::find(folders.rbegin(), folders.rend(), name, [](const Path& p) {
      return lowercase(p.filename().string());
    });
    if (found != folders.rend()) return *found;
  }
  return std::nullopt;
}

constexpr std::string_view training_names = "train training";
constexpr std::string_view validation_names = "val valid validation";
constexpr std::string_view held_out_names = "val valid validation test testing eval dev";

// As "seg_train" and "Train2017" have "train".
bool has_word(const Path& folder, std::string_view words) {
  std::string name = lowercase(folder.filename().string());
  std::ranges::replace_if(name, [](char c) { return !is_letter(c); }, ' ');
  return std::ranges::any_of(split(name, ' '), [&](auto word) { return is_one_of(word, words); });
}

// Among many, "bullet_train" and "test_tube" are classes.
const Path* part_with_word(const std::vector<Path>& folders, std::string_view words) {
  const auto part =
      std::ranges::find_if(folders, [&](const Path& p) { return has_word(p, words); });
  return part == folders.end() || folders.size() > 4 ? nullptr : &*part;
}

bool holds_images(const Path& folder) {
  SkippedFiles ignored;
  return !find_folders(folder, /*with_root=*/true, ignored).empty();
}

// With no val/ beside it. A class can be called "train" too.
bool is_training_set(const Path& train, const std::vector<Path>& folders) {
  if (folders_in(train).empty()) return false;
  if (part_with_word(folders, held_out_names) != nullptr) return true;
  for (const Path& other : folders) {
    if (other == train || !holds_images(other)) continue;
    throw UsageError(
        "{0} could be the training set, or a class beside {1}\n"
        "if it is the training set, pass {0} as DIR; if it is a class, move all classes into a new "
        "folder named train",
        train.string(), other.filename().string());
  }
  return true;
}

void check_are_classes(const std::vector<Path>& folders) {
  const Path* training = part_with_word(folders, training_names);
  const Path* held_out = part_with_word(folders, held_out_names);
  if (training == nullptr || held_out == nullptr || training == held_out) return;
  throw UsageError(
      "{} and {} look like parts of a data set rather than classes\n"
      "DIR needs train/ and val/, by those names, each with a folder for each class",
      training->string(), held_out->string());
}

void check_outside(const Path& out, const Path& images) {
  const Path inner = std::filesystem::weakly_canonical(std::filesystem::absolute(out));
  const Path outer = std::filesystem::canonical(images);
  if (std::ranges::mismatch(outer, inner).in1 != outer.end()) return;
  throw UsageError("--out {} lies within {}, where it would be taken for a class; choose another",
                   out.string(), images.string());
}

ImageFolder list_images(const Path& root, const std::vector<std::string>& classes,
                        bool has_all_formats) {
  if (!has_all_formats) return as_first_release_listed(root, classes);
  ImageFolder images(root, classes);
  check_no_folder_is_lost(images, root);
  return images;
}

ImageFolder read_classes(const Path& root, bool has_all_formats, std::vector<std::string>& notes) {
  const ImageFolder all = list_images(root, {}, has_all_formats);
  if (all.classes().size() < 2) {
    throw UsageError(
        "{} has only the class \"{}\"; it needs a folder of images for each of two or more",
        root.string(), all.classes().front());
  }
  for (const Path& folder : folders_in(root)) {
    if (!std::ranges::binary_search(all.classes(), class_name(folder.filename())))
      notes.push_back(folder.string() + " has no usable image, so it is no class");
  }
  return all;
}

// Without `validation`, it is split off.
ImageSets make_sets(const ImageFolder& all, const std::optional<ImageFolder>& validation,
                    const Path& root, std::vector<std::string> notes,
                    const ImageSettings& settings) {
  if (validation) return {all, *validation, std::nullopt, root, std::move(notes)};
  const double fraction = settings.val_fraction.value_or(0.2);
  const auto [rest, part] = all.split(fraction, settings.seed);
  if (part.size() == 0)
    throw UsageError("each class in {} has one image, which leaves none to validate on",
                     root.string());
  return {rest, part, fraction, root, std::move(notes)};
}

ImageSets sets_from_labels(const ImageSettings& settings) {
  auto [training, validation, notes] = read_label_file(settings.labels, settings.folder);
  if (validation && settings.val_fraction)
    notes.push_back("--val-fraction has no effect, as " + settings.labels + " has a split");
  return make_sets(training, validation, settings.labels, std::move(notes), settings);
}

}  // namespace

ImageSets find_image_sets(const ImageSettings& settings, const Path& out, bool has_all_formats) {
  if (std::error_code ignored; !std::filesystem::is_directory(settings.folder, ignored))
    throw UsageError("{} is not a folder", settings.folder);
  if (!settings.labels.empty()) return sets_from_labels(settings);
  const auto folders = folders_in(settings.folder);
  auto train = folder_named(folders, training_names);
  const auto val = folder_named(folders, validation_names);
  if (train && !val && !is_training_set(*train, folders)) train.reset();
  if (!train) check_are_classes(folders);
  const Path root = train.value_or(settings.folder);
  check_outside(out, root);
  std::vector<std::string> notes;
  const ImageFolder all = read_classes(root, has_all_formats, notes);
  for (const Path& folder : folders) {
    if (train && folder != train && folder != val && has_word(folder, held_out_names))
      notes.push_back(folder.string() + " is not used; only val/ is validated on");
  }
  if (!train || !val) return make_sets(all, std::nullopt, root, std::move(notes), settings);
  check_outside(out, *val);
  if (settings.val_fraction)
    notes.push_back("--val-fraction has no effect, as there is " + val->string());
  return make_sets(all, list_images(*val, all.classes(), has_all_formats), root, std::move(notes),
                   settings);
}

}  // namespace inspan
