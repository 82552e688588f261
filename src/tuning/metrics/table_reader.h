#pragma once

#include <list>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuning/metrics/printed_lines.h"
#include "tuning/metrics/table_row.h"

namespace inspan {

// Finds the tables in a script's output. A header holds until it is long out of use, since bars and
// messages come between the rows, and two tables may take turns.
class TableReader {
 public:
  // For each line in turn. Empty unless it is a table's row.
  std::vector<Field> read(const PrintedLine& printed);

 private:
  struct Header {
    std::string text;
    TableLine line;
    bool has_rows = false;
    bool has_labels = false;
    bool has_had_a_summary = false;
    bool has_counts = false;       // its last row began with a whole number
    std::set<std::size_t> widths;  // of its rows, in cells

    bool may_go_on_with(const TableLine& next, bool is_after_gap) const;
  };

  void note_header(std::string_view text, TableLine line);
  bool takes_over(const Header& fresh, const TableLine& line) const;
  std::vector<Field> read_row(const TableLine& line, bool is_next_to_header);

  std::list<Header> headers_;    // the newest first
  std::optional<Header> words_;  // the last line, if it is a header only if numbers follow at once
  bool is_after_header_ = false;
  bool is_after_row_ = false;
  std::string group_;  // Stable-Baselines3 has rows such as "eval/" over those that belong to it
};

}  // namespace inspan
