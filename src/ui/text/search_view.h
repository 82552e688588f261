#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/launch/launcher.h"
#include "tuning/loop/search.h"

namespace inspan {

// Shows a search on standard error: a live table on a terminal, and otherwise a line a trial. The
// log file gets the lines either way, with the time.
class SearchView : public SearchObserver {
 public:
  SearchView(const SearchOptions& options, const std::optional<Path>& log_file, Launcher& launcher);

  void note(const std::string& text) override;
  void warn(const std::string& text) override;
  void study_opened(const Study& study) override;
  void trial_ended(const Trial& trial, const SearchProgress& progress) override;
  Instant show(const SearchProgress& progress) override;
  void show_last(const SearchProgress& progress) override;

  void fail(const std::string& text);
  void log(std::string_view text);

 private:
  void print(const std::string& text);
  void draw(const SearchProgress& progress);
  std::string erase_table();

  const SearchOptions& options_;
  Launcher& launcher_;
  Fd log_;
  bool live_;
  std::vector<std::string> drawn_;
  Instant next_draw_;
};

}  // namespace inspan
