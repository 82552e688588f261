#include "squad/json_file.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "text/unicode.h"

namespace inspan {
namespace {

constexpr std::uintmax_t largest_file = 1 << 30;
constexpr int deepest_nesting = 32;

void refuse_other_formats(std::string_view text) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> formats{
      {{"\xFF\xFE", "UTF-16; save it as UTF-8"},
       {"\xFE\xFF", "UTF-16; save it as UTF-8"},
       {"\x1F\x8B", "compressed; unpack it with gunzip"},
       {"PK\x03\x04", "a zip archive; unpack it"},
       {"PAR1", "Parquet; export it with to_json() of the datasets package"},
       {"version https://git-lfs", "a Git LFS pointer; run git lfs pull"}}};
  for (const auto& [start, advice] : formats) {
    if (text.starts_with(start)) throw Error("it is {}", advice);
  }
  if (contains(text.substr(0, 2), "\0"sv)) throw Error("it is not UTF-8 text; save it as that");
  if (trim(text).empty()) throw Error("it is empty");
}

void check_nesting(std::string_view text) {
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (c == '}' || c == ']') --depth;
    if ((c == '{' || c == '[') && ++depth > deepest_nesting)
      throw Error("it nests more than {} deep", deepest_nesting);
  }
}

// The library's message, without its own position and the whole of the text that it was reading.
std::string_view reason_in(std::string_view message) {
  if (contains(message, "ill-formed UTF-8")) return "the text is not UTF-8; save it as that";
  if (const auto dash = message.find(" - "); dash != std::string_view::npos)
    message.remove_prefix(dash + 3);
  return message.substr(0, message.find("; last read"));
}

LargeJson parse_value(std::string_view text, std::size_t first_line) {
  const auto fault = [&](std::size_t at, std::string_view reason) {
    const auto before = text.substr(0, at);
    const auto line = text.substr(before.rfind('\n') + 1);
    const std::size_t column = count_characters(before.substr(before.rfind('\n') + 1));
    auto shown =
        line.substr(byte_of_character(line, column > 30 ? column - 30 : 0).value_or(0), 240);
    shown = trim(shown.substr(0, shown.find('\n')));
    return Error("line {}, column {} is not JSON: {}\nnear: {}",
                 first_line + std::ranges::count(before, '\n'), column + 1, reason,
                 shorten(printable(shown), 60));
  };
  // The library would take it for the end.
  if (const auto at = text.find('\0'); at != std::string_view::npos)
    throw fault(at, "it has a NUL byte");
  try {
    check_nesting(text);
    return LargeJson::parse(text);
  } catch (const LargeJson::parse_error& error) {
    throw fault(error.byte - 1,
                error.byte > text.size() ? "it ends too early" : reason_in(error.what()));
  } catch (const LargeJson::out_of_range&) {
    throw Error("it has a number that is too large");
  }
}

bool is_json_lines(std::string_view text) {
  const auto end = trim(text).find('\n');
  return end != std::string_view::npos && LargeJson::accept(trim(text).substr(0, end));
}

std::string read_within_limit(const Path& file) {
  std::error_code error;
  if (const auto size = std::filesystem::file_size(file, error); !error && size > largest_file)
    throw UsageError("{} is larger than the limit of 1 GiB", file.string());
  auto bytes = read_whole_file(file);
  if (!bytes) throw UsageError("{} does not exist", file.string());
  return std::move(*bytes);
}

}  // namespace

void read_json_values(const Path& file,
                      const std::function<void(const LargeJson&, std::size_t line)>& take) {
  const std::string bytes = read_within_limit(file);
  std::string_view text = bytes;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  try {
    refuse_other_formats(text);
    if (!is_json_lines(text)) return take(parse_value(text, 1), 0);
    std::size_t number = 0;
    for (const auto line : split(text, '\n')) {
      ++number;
      if (!trim(line).empty()) take(parse_value(line, number), number);
    }
  } catch (const Error& error) {
    throw UsageError("{}: {}", file.string(), error.what());
  }
}

const LargeJson& field_of(const LargeJson& object, const char* key) {
  static const LargeJson absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string id_in(const LargeJson& record) {
  const LargeJson& id = field_of(record, "id");
  if (id.is_string()) return id.get<std::string>();
  if (id.is_number_integer()) return id.dump();
  // pandas writes 7.0. Beyond 2^53, digits have been lost.
  const double number = id.is_number() ? id.get<double>() : NAN;
  return number == std::floor(number) && std::abs(number) < 0x1p53 ? fmt::format("{:.0f}", number)
                                                                   : "";
}

}  // namespace inspan
