#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace inspan {

// Why each was left out, by its path.
using SkippedFiles = std::map<std::string, std::string>;

struct ImageListing;

// A list of image files with their labels, in an order that depends only on their names. Copies
// share it.
class ImageFolder {
 public:
  // Each folder in `root` that holds images, at any depth, is a class. With `classes`, such as
  // those of the training set, labels are places in that list, and any other class is an error.
  explicit ImageFolder(const std::filesystem::path& root,
                       const std::vector<std::string>& classes = {});
  // These files, and all images under these folders, with the label -1.
  static ImageFolder unlabelled(const std::vector<std::filesystem::path>& paths);

  // In Unicode's composed form, so that macOS's spelling is the same class. A name that is not
  // UTF-8 is percent-encoded.
  const std::vector<std::string>& classes() const;
  std::int64_t size() const;
  std::filesystem::path file(std::int64_t index) const;
  std::int64_t label(std::int64_t index) const;
  // What listing could tell is no image. A file that is named as one is not opened until it is
  // used.
  const SkippedFiles& skipped() const;
  // A hash of the labels and the names below the root, wherever that is.
  std::string fingerprint() const;

  // The rest, and `fraction` of each class. A class of two or more images is in both.
  std::pair<ImageFolder, ImageFolder> split(double fraction, std::uint64_t seed) const;

 private:
  explicit ImageFolder(std::shared_ptr<const ImageListing> listing);

  std::shared_ptr<const ImageListing> listing_;
};

}  // namespace inspan
