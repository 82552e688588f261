#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace inspan {

// Maps the path of each skipped file to the reason why it was skipped.
using SkippedFiles = std::map<std::string, std::string>;

struct ImageListing;

// A list of image files and their labels. The order depends only on the files' names. Copies of an
// ImageFolder share one list.
class ImageFolder {
 public:
  // Each subfolder of `root` that holds images, at any depth, is a class. If you pass `classes`,
  // such as the training set's, a label is an index into that list, and a class that is not in the
  // list is an error.
  explicit ImageFolder(const std::filesystem::path& root,
                       const std::vector<std::string>& classes = {});
  // Lists `samples` in the given order. Each has a path, from `root` unless it is absolute, and a
  // label. If you pass `classes`, each label must be an index into that list.
  static ImageFolder from_samples(
      const std::vector<std::pair<std::filesystem::path, std::int64_t>>& samples,
      const std::vector<std::string>& classes = {}, const std::filesystem::path& root = {});
  // Lists the given files and every image under the given folders, all with the label -1.
  static ImageFolder unlabelled(const std::vector<std::filesystem::path>& paths);

  // The class names, in Unicode's composed form (NFC), so that a name which macOS has decomposed
  // means the same class. A name that is not UTF-8 is percent-encoded.
  const std::vector<std::string>& classes() const;
  std::int64_t size() const;
  std::filesystem::path file(std::int64_t index) const;
  std::int64_t label(std::int64_t index) const;
  // The files that were found to be unusable while the folder was listed. A file with an image's
  // extension is not opened until it is loaded, so damage in it is not reported here.
  const SkippedFiles& skipped() const;
  // A hash of the labels and of the files' paths relative to the root. Moving the root does not
  // change it.
  std::string fingerprint() const;

  // Splits off `fraction` of each class, and returns {the remaining images, those split off}. A
  // class with two or more images appears in both.
  std::pair<ImageFolder, ImageFolder> split(double fraction, std::uint64_t seed) const;

 private:
  explicit ImageFolder(std::shared_ptr<const ImageListing> listing);

  std::shared_ptr<const ImageListing> listing_;
};

}  // namespace inspan
