#include "squad/json_file.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "text/unicode.h"

namespace inspan {
namespace {

constexpr std::uintmax_t largest_file = 1 << 30;
constexpr int deepest_nesting = 32;

// The library's own builder, with a limit. Its callbacks would take quadratic time on a long list.
class LimitedBuilder
    : public nlohmann::detail::json_sax_dom_parser<LargeJson,
                                                   nlohmann::detail::input_stream_adapter> {
 public:
  using json_sax_dom_parser::json_sax_dom_parser;

  // The parser takes its builder as a template parameter, and so calls these.
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  bool start_object(std::size_t size) { return enter() && json_sax_dom_parser::start_object(size); }
  bool start_array(std::size_t size) { return enter() && json_sax_dom_parser::start_array(size); }
  bool end_object() { return leave() && json_sax_dom_parser::end_object(); }
  bool end_array() { return leave() && json_sax_dom_parser::end_array(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  bool enter() {
    if (++depth_ > deepest_nesting) throw Error("it nests more than {} deep", deepest_nesting);
    return true;
  }
  bool leave() { return depth_-- > 0; }

  int depth_ = 0;
};

// The library's message, without its own position and the whole of the text that it was reading.
std::string_view reason_in(std::string_view message) {
  if (contains(message, "ill-formed UTF-8")) return "the text is not UTF-8; save it as that";
  if (const auto dash = message.find(" - "); dash != std::string_view::npos)
    message.remove_prefix(dash + 3);
  return message.substr(0, message.find("; last read"));
}

Error syntax_error(std::string_view text, std::size_t at, std::string_view reason) {
  if (at == 0 || (at == 1 && text.substr(1).starts_with('\0'))) {
    return Error(
        "it does not start like JSON\nif it is UTF-16, save it as UTF-8; if it is an archive or a "
        "Git LFS pointer, get the file itself;\nif it is Parquet, export it with to_json() of the "
        "datasets package\nnear: {}",
        shorten(printable(text.substr(0, std::min<std::size_t>(text.find('\n'), 240))), 60));
  }
  const auto before = text.substr(0, at);
  const auto line = text.substr(before.rfind('\n') + 1);
  const std::size_t column = count_characters(before.substr(before.rfind('\n') + 1));
  auto shown = line.substr(byte_of_character(line, column > 30 ? column - 30 : 0).value_or(0), 240);
  shown = trim(shown.substr(0, shown.find('\n')));
  return Error("line {}, column {} is not JSON: {}\nnear: {}", 1 + std::ranges::count(before, '\n'),
               column + 1, reason, shorten(printable(shown), 60));
}

LargeJson next_value(std::istringstream& stream, bool is_first) {
  const auto start = static_cast<std::size_t>(stream.tellg());
  LargeJson value;
  LimitedBuilder builder(value);
  try {
    LargeJson::sax_parse(stream, &builder, LargeJson::input_format_t::json, /*strict=*/false);
  } catch (const LargeJson::parse_error& error) {
    const std::string_view text = stream.view();
    const std::size_t at = start + error.byte - 1;
    // In JSON Lines, a record that runs on into the next line has been cut short.
    const std::size_t end = is_first ? text.size() : std::min(text.find('\n', start), text.size());
    if (at >= end) throw syntax_error(text, end, "it ends too early");
    throw syntax_error(text, at, text[at] == '\0' ? "it has a NUL byte" : reason_in(error.what()));
  } catch (const LargeJson::out_of_range&) {
    throw Error("it has a number that is too large");
  }
  return value;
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
  std::istringstream stream(read_within_limit(file));
  const auto has_more = [&] { return !(stream >> std::ws).eof(); };
  std::size_t line = 1;
  std::size_t counted = 0;
  try {
    if (!has_more()) throw Error("it is empty");
    for (bool is_first = true; has_more(); is_first = false) {
      const auto passed =
          stream.view().substr(counted, static_cast<std::size_t>(stream.tellg()) - counted);
      line += std::ranges::count(passed, '\n');
      counted += passed.size();
      const LargeJson value = next_value(stream, is_first);
      take(value, is_first && !has_more() ? 0 : line);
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
