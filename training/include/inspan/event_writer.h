#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

namespace inspan {

// Writes scalars into a new TensorBoard event file. Use it on one rank only.
class EventWriter {
 public:
  using Time = std::chrono::system_clock::time_point;

  // It creates the folder. TensorBoard follows only a folder's newest file, so writers that are
  // open at once need a folder each. With `first_step`, it discards what earlier files there have
  // from that step on, so that a resumed run shows one curve.
  explicit EventWriter(const std::filesystem::path& folder,
                       std::optional<std::int64_t> first_step = std::nullopt);

  void add_scalar(const std::string& tag, double value, std::int64_t step,
                  Time time = Time::clock::now());
  // Makes what was added visible to TensorBoard. It throws if anything could not be written.
  void flush();

 private:
  void add_event(std::int64_t step, Time time, const std::string& content);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace inspan
