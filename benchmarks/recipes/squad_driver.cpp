// Prepares the features of a SQuAD file, and prints what squad_peer.py prints for that.
// usage: inspan-bench-squad features MODEL FILE

#include <chrono>
#include <fstream>
#include <iostream>
#include <numeric>

#include "squad/windows.h"

namespace {

std::int64_t memory(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == key) status >> kibibytes;
  }
  return kibibytes * 1024;
}

void prepare_features(const inspan::Path& model, const inspan::Path& file) {
  const inspan::WordPiece tokenizer(
      inspan::vocabulary_in(inspan::read_whole_file(model / "vocab.txt").value_or("")), {});
  const std::int64_t before = memory("VmRSS:");
  const auto start = std::chrono::steady_clock::now();
  const auto questions = inspan::read_questions(file);
  const inspan::Windows windows(questions, tokenizer, {});
  std::int64_t checksum = 0;
  for (const auto& window : windows.all()) {
    std::vector<std::int64_t> ids(window.length());
    windows.write_ids(window, ids);
    checksum =
        std::reduce(ids.begin(), ids.end(), checksum + window.answer_first + window.answer_last);
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  const std::int64_t peak = memory("VmHWM:");
  std::cout << seconds.count() << ' ' << peak - before << ' ' << peak << ' ' << checksum << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments(argv, argv + argc);
    prepare_features(arguments.at(2), arguments.at(3));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
