#include "inspan/image_folder.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "images/listing.h"
#include "images/names.h"

namespace inspan {
namespace {

std::string class_of(const FolderImages& images) {
  return class_name(*images.path.begin());
}

void assign_labels(std::vector<FolderImages>& folders, ImageListing& listing) {
  if (listing.classes.empty()) {
    std::set<std::string> found;
    for (const auto& images : folders) found.insert(class_of(images));
    listing.classes.assign(found.begin(), found.end());
  }
  std::map<std::string, std::int64_t> labels;
  for (std::int64_t label = 0; const auto& name : listing.classes)
    labels.emplace(class_name(name), label++);
  for (auto& images : folders) {
    const auto label = labels.find(class_of(images));
    if (label == labels.end()) {
      throw Error("{} is not one of the {} classes that are trained on{}",
                  printable((listing.root / *images.path.begin()).string()), labels.size(),
                  printable(suggestion(class_of(images), listing.classes)));
    }
    images.label = label->second;
  }
}

std::shared_ptr<const ImageListing> with_folders(ImageListing listing,
                                                 std::vector<FolderImages> folders) {
  std::size_t count = 0;
  for (const auto& images : folders) count += std::ranges::count(images.names, '\0');
  listing.entries.reserve(count);
  for (std::uint32_t number = 0; number < folders.size(); ++number) {
    const std::string& names = folders[number].names;
    for (std::uint32_t at = 0; at < names.size(); at = names.find('\0', at) + 1)
      listing.entries.push_back({number, at});
  }
  listing.folders = std::make_shared<const std::vector<FolderImages>>(std::move(folders));
  return std::make_shared<const ImageListing>(std::move(listing));
}

Error no_images(const ImageListing& listing, std::string_view lack) {
  std::string example;
  if (const auto first = listing.skipped.begin(); first != listing.skipped.end())
    example = fmt::format("; {} was skipped, as {}", first->first, first->second);
  return Error("{}", printable(fmt::format("{} has {}{}", listing.root.string(), lack, example)));
}

}  // namespace

ImageFolder::ImageFolder(std::shared_ptr<const ImageListing> listing)
    : listing_(std::move(listing)) {}

ImageFolder::ImageFolder(const Path& root, const std::vector<std::string>& classes) {
  ImageListing listing{.root = root, .classes = classes};
  auto folders = find_folders(root, /*with_root=*/false, listing.skipped);
  if (folders.empty()) throw no_images(listing, "no class folder with images");
  assign_labels(folders, listing);
  listing_ = with_folders(std::move(listing), std::move(folders));
}

ImageFolder ImageFolder::from_samples(const std::vector<std::pair<Path, std::int64_t>>& samples,
                                      const std::vector<std::string>& classes, const Path& root) {
  ImageListing listing{.root = root, .classes = classes};
  std::vector<FolderImages> folders;
  std::map<std::pair<std::string, std::int64_t>, std::uint32_t> numbers;
  listing.entries.reserve(samples.size());
  for (const auto& [path, label] : samples) {
    if (!classes.empty() && (label < 0 || label >= std::ssize(classes))) {
      throw Error("{} has the label {}, but there are {} classes", printable(path.string()), label,
                  classes.size());
    }
    const auto [found, is_new] = numbers.try_emplace({path.parent_path(), label}, folders.size());
    if (is_new) folders.push_back({.path = path.parent_path(), .label = label});
    std::string& names = folders[found->second].names;
    listing.entries.push_back({found->second, static_cast<std::uint32_t>(names.size())});
    names.append(path.filename().native()).push_back('\0');
  }
  listing.folders = std::make_shared<const std::vector<FolderImages>>(std::move(folders));
  return ImageFolder(std::make_shared<const ImageListing>(std::move(listing)));
}

ImageFolder ImageFolder::unlabelled(const std::vector<Path>& paths) {
  ImageListing all;
  std::vector<FolderImages> folders;
  for (const Path& path : paths) {
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
      folders.push_back({.path = path.parent_path(), .names = path.filename().string() + '\0'});
      continue;
    }
    ImageListing part{.root = path};
    auto found = find_folders(path, /*with_root=*/true, part.skipped);
    if (found.empty()) throw no_images(part, "no images");
    for (auto& images : found) {
      images.path = path / images.path;
      folders.push_back(std::move(images));
    }
    all.skipped.merge(part.skipped);
  }
  return ImageFolder(with_folders(std::move(all), std::move(folders)));
}

const std::vector<std::string>& ImageFolder::classes() const {
  return listing_->classes;
}

std::int64_t ImageFolder::size() const {
  return std::ssize(listing_->entries);
}

Path ImageFolder::file(std::int64_t index) const {
  const auto entry = listing_->entries.at(index);
  const FolderImages& images = (*listing_->folders)[entry.folder];
  return listing_->root / images.path / &images.names[entry.name];
}

std::int64_t ImageFolder::label(std::int64_t index) const {
  return (*listing_->folders)[listing_->entries.at(index).folder].label;
}

const SkippedFiles& ImageFolder::skipped() const {
  return listing_->skipped;
}

std::string ImageFolder::fingerprint() const {
  std::string text = join(classes(), "/");
  for (const auto entry : listing_->entries) {
    const FolderImages& images = (*listing_->folders)[entry.folder];
    fmt::format_to(std::back_inserter(text), "\n{} {}/{}", images.label, images.path.native(),
                   &images.names[entry.name]);
    if (text.size() > 1 << 16) text = stable_hash(text);
  }
  return stable_hash(text);
}

std::pair<ImageFolder, ImageFolder> ImageFolder::split(double fraction, std::uint64_t seed) const {
  if (std::isnan(fraction) || fraction <= 0 || fraction >= 1)
    throw Error("the fraction to split off must be between 0 and 1 (got {})", fraction);
  struct Tally {
    std::int64_t left = 0;
    std::int64_t wanted = 0;
  };
  std::map<std::int64_t, Tally> tallies;
  for (std::int64_t i = 0; i < size(); ++i) ++tallies[label(i)].left;
  ImageListing part{.root = listing_->root, .classes = classes(), .folders = listing_->folders};
  ImageListing rest = part;
  rest.skipped = skipped();
  std::int64_t total = 0;
  for (auto& [label, tally] : tallies) {
    const std::int64_t share = std::llround(fraction * static_cast<double>(tally.left));
    total += tally.wanted = std::min(std::max<std::int64_t>(share, 1), tally.left - 1);
  }
  part.entries.reserve(total);
  rest.entries.reserve(size() - total);
  // Each image is taken with the chance that leaves exactly the wanted number at the end.
  std::mt19937_64 engine(seed);
  for (std::int64_t i = 0; i < size(); ++i) {
    Tally& tally = tallies[label(i)];
    const bool is_taken = std::cmp_less(engine() % tally.left--, tally.wanted);
    if (is_taken) --tally.wanted;
    (is_taken ? part : rest).entries.push_back(listing_->entries[i]);
  }
  return {ImageFolder(std::make_shared<const ImageListing>(std::move(rest))),
          ImageFolder(std::make_shared<const ImageListing>(std::move(part)))};
}

}  // namespace inspan
