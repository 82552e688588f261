#include "inspan/event_writer.h"

#include <crc32c/crc32c.h>
#include <unistd.h>

#include <array>
#include <bit>

#include "base/error.h"
#include "base/units.h"

// An event file is a series of TFRecords, each of which holds one Event of TensorFlow's
// event.proto.
namespace inspan {
namespace {

template <typename Number>
std::string little_endian(Number number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.begin(), bytes.end()};
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

// A field of a protocol buffer starts with its number and the kind of its encoding.
std::string field(int number, std::int64_t value) {
  return varint(8 * number) + varint(value);
}
std::string field(int number, double value) {
  return varint((8 * number) + 1) + little_endian(value);
}
std::string field(int number, const std::string& value) {
  return varint((8 * number) + 2) + varint(value.size()) + value;
}
std::string field(int number, float value) {
  return varint((8 * number) + 5) + little_endian(value);
}

std::string with_checksum(const std::string& bytes) {
  return bytes + little_endian<std::uint32_t>(std::rotr(crc32c::Crc32c(bytes), 15) + 0xa282ead8U);
}

}  // namespace

EventWriter::EventWriter(const std::filesystem::path& folder,
                         std::optional<std::int64_t> first_step) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw_errno("create the folder " + folder.string(), error.value());
  // TensorBoard reads the files in the order of their names.
  const Time now = Time::clock::now();
  const auto nanoseconds = std::chrono::nanoseconds(now.time_since_epoch()).count();
  path_ = folder / fmt::format("events.out.tfevents.{}.{:09}.{}", nanoseconds / 1'000'000'000,
                               nanoseconds % 1'000'000'000, getpid());
  file_.open(path_, std::ios::binary);
  add_event(0, now, field(/*file_version*/ 3, std::string("brain.Event:2")));
  if (first_step)
    add_event(*first_step, now,
              field(/*session_log*/ 7, field(/*status*/ 1, /*START*/ std::int64_t{1})));
  flush();
}

void EventWriter::add_scalar(const std::string& tag, double value, std::int64_t step, Time time) {
  const std::string scalar =
      field(/*tag*/ 1, tag) + field(/*simple_value*/ 2, static_cast<float>(value));
  add_event(step, time, field(/*summary*/ 5, field(/*value*/ 1, scalar)));
}

void EventWriter::add_event(std::int64_t step, Time time, const std::string& content) {
  const std::string event =
      field(/*wall_time*/ 1, to_unix_seconds(time)) + field(/*step*/ 2, step) + content;
  file_ << with_checksum(little_endian<std::uint64_t>(event.size())) << with_checksum(event);
}

void EventWriter::flush() {
  if (!file_.flush()) throw_errno("write " + path_.string());
}

}  // namespace inspan
