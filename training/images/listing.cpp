#include "images/listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/terminal_text.h"
#include "images/image_file.h"
#include "images/names.h"

namespace inspan {
namespace {

struct Contents {
  std::vector<std::string> files;
  std::vector<std::string> folders;
};

// It asks the storage about a single entry only where the folder does not give its type.
Contents contents_of(const Path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) throw_errno("list " + printable(folder.string()));
  Contents contents;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr && errno != 0) throw_errno("list " + printable(folder.string()));
    if (entry == nullptr) break;
    if (is_litter(entry->d_name)) continue;
    bool is_folder = entry->d_type == DT_DIR;
    if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
        !is_named_as_image(entry->d_name)) {
      struct stat status{};
      is_folder =
          fstatat(dirfd(stream.get()), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
    }
    (is_folder ? contents.folders : contents.files).emplace_back(entry->d_name);
  }
  std::ranges::sort(contents.files);
  std::ranges::sort(contents.folders);
  return contents;
}

class Walk {
 public:
  Walk(const Path& root, SkippedFiles& skipped) : root_(root), skipped_(skipped) {
    // A link to a folder above the root would lead to its neighbours, such as the validation set.
    std::error_code ignored;
    for (Path above = std::filesystem::canonical(root, ignored); above.has_relative_path();) {
      above = above.parent_path();
      if (struct stat status{}; stat(above.c_str(), &status) == 0)
        ancestors_.emplace_back(status.st_dev, status.st_ino);
    }
  }

  void enter(const Path& relative, bool takes_files) {
    const Path folder = relative.empty() ? root_ : root_ / relative;
    struct stat status{};
    if (stat(folder.c_str(), &status) != 0) throw_errno("list " + printable(folder.string()));
    const std::pair identity(status.st_dev, status.st_ino);
    if (std::ranges::count(ancestors_, identity) > 0) return;
    Contents contents = contents_of(folder);
    add_folder(relative, std::exchange(contents.files, {}), takes_files);
    ancestors_.push_back(identity);
    for (const auto& name : contents.folders) enter(relative / name, true);
    ancestors_.pop_back();
  }

  std::vector<FolderImages> folders;

 private:
  void add_folder(const Path& relative, const std::vector<std::string>& files, bool takes_files) {
    FolderImages images{.path = relative};
    for (const auto& name : files) {
      if (!takes_files) {
        if (is_named_as_image(name)) {
          skipped_[root_ / name] = "it is in no class folder";
        } else if (std::error_code ignored; !std::filesystem::exists(root_ / name, ignored)) {
          skipped_[root_ / name] = "it is a link that leads nowhere";
        }
      } else if (is_named_as_image(name) || starts_as_image(root_ / relative / name)) {
        images.names.append(name).push_back('\0');
      }
    }
    images.names.shrink_to_fit();
    if (!images.names.empty()) folders.push_back(std::move(images));
  }

  bool starts_as_image(const Path& file) {
    try {
      check_signature(file);
      return true;
    } catch (const BadImage& fault) {
      skipped_[file] = fault.what();
      return false;
    }
  }

  const Path& root_;
  SkippedFiles& skipped_;
  std::vector<std::pair<dev_t, ino_t>> ancestors_;  // a link to one of them is not followed
};

}  // namespace

std::vector<FolderImages> find_folders(const Path& root, bool with_root, SkippedFiles& skipped) {
  Walk walk(root, skipped);
  walk.enter("", with_root);
  return std::move(walk.folders);
}

}  // namespace inspan
