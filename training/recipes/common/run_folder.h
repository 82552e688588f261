#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "core/files.h"
#include "recipes/common/settings.h"

namespace inspan {

// What shapes a run's result.
struct RunIdentity {
  std::string recipe;
  Json options;  // by their flags
  // What a run that was saved without one of those options did.
  Json earlier_options = {{"--keep", "last"}, {"--class-weights", nullptr}};
  // Of the training data, wherever it lies.
  std::int64_t samples = 0;
  std::string samples_hash;
  std::vector<std::int64_t> sampled_sizes;  // in bytes, of a few files, where samples are files

  // Whether BMP and TIFF files are among them. Release 0.1.0 passed those over.
  bool has_all_formats = false;

  // What this recipe calls things.
  struct Words {
    std::string sample;        // its plural is the key of the count
    std::string hash;          // the key of the hash
    std::string change;        // says that the hash differs
    std::string start_option;  // names the model to start from
  } words;
  std::vector<std::string> results;  // the files that it writes

  // With --keep best, a hash of all that epochs are scored on, and what that is for the user.
  std::string scoring_hash;
  std::string scoring_subject;

  bool keeps_best() const { return options.at("--keep") == "best"; }
  Json to_json() const;
  // Without what only a node that has the run's folder can know.
  Json shared_by_nodes() const;
};

// The folder that a recipe's run writes to.
class RunFolder {
 public:
  // Without `out`, that of the trial that this is.
  explicit RunFolder(const std::string& out);

  const Path& path() const { return path_; }
  Path checkpoints() const { return path_ / "checkpoints"; }

  bool has(const std::string& name) const;

  // Throws with each difference if a checkpoint is from another run, and if the folder holds
  // results that no run here made.
  void check(const RunIdentity& run) const;
  // Once this run holds the checkpoints' lock.
  void claim(const RunIdentity& run) const;

  // Of the run whose checkpoints are here, and null without one.
  Json saved_identity() const;

  // The value of --keep: as given, or else as it was, or else what goes with the patience.
  std::string keep_for(const RecipeSettings& settings) const;

  // For a run that only writes predictions: they would pass for those of the folder's model.
  void check_holds_no_other_model(const Path& model) const;
  // Throws if `input` is one of the files with those names here.
  void check_apart(const Path& input, const std::vector<std::string>& names) const;

  void write(const std::string& name, const Json& content) const;

 private:
  Path path_;
};

}  // namespace inspan
