#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

inline constexpr std::size_t most_batch_lines = 10'000;

// One command of a shell line, between operators such as && and |.
struct LineCommand {
  std::vector<std::string> variables;  // "A=1", before its words
  std::vector<std::string> words;      // without quotes and redirections, and not expanded
  std::size_t start = 0;               // of its first word, in the line's text
};

// One job of a batch.
struct BatchLine {
  std::size_t number = 0;  // in the file, from 1
  std::string text;        // without its comment, and without an "&" at its end
  std::vector<LineCommand> commands;
  bool is_plain = true;  // it is one command whose words are what a shell would make of them
};

// Its text for others to see, without passwords and the values of secret variables.
std::string public_text(const BatchLine& line);

// Throws a UsageError that starts with `name` and the line, for a line that cannot be a job.
std::vector<BatchLine> parse_batch(std::string_view text, const std::string& name);

}  // namespace inspan
