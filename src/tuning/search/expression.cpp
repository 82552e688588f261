#include "tuning/search/expression.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"

namespace inspan {
namespace {

constexpr std::string_view known_forms = "uniform loguniform int logint choice";
// Other tools' words for the same things, without underscores.
constexpr std::string_view foreign_forms =
    "randint lograndint quniform qloguniform qrandint intuniform loguniformvalues choices "
    "categorical gridsearch";
// Whole numbers up to here, and their halves, are exact in a double.
constexpr double largest_whole = 1e15;

struct Call {
  std::string_view form;
  std::vector<std::string_view> arguments;
  bool closed = false;
};

// Absent unless `text` is a word and one bracketed list. Commas inside brackets or quotes do not
// part arguments.
std::optional<Call> parse_call(std::string_view text) {
  text = trim(text);
  const auto open = text.find('(');
  if (open == std::string_view::npos) return std::nullopt;
  Call call{.form = trim(text.substr(0, open))};
  int depth = 0;
  char quote = 0;
  for (std::size_t start = open + 1, at = start; at < text.size(); ++at) {
    const char c = text[at];
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      // Elsewhere than at the start of a value, it is an apostrophe.
      if (depth > 0 || trim(text.substr(start, at - start)).empty()) quote = c;
    } else if (depth == 0 && (c == ',' || c == ')')) {
      call.arguments.push_back(trim(text.substr(start, at - start)));
      start = at + 1;
      call.closed = c == ')';
      if (call.closed) return start == text.size() ? std::optional(call) : std::nullopt;
    } else if (contains("([{", {&c, 1})) {
      ++depth;
    } else if (depth > 0 && contains(")]}", {&c, 1})) {
      --depth;
    }
  }
  return call;
}

std::string simplified(std::string_view form) {
  return replace_all(lowercase(form), "_", "");
}

bool is_misspelt(std::string_view form) {
  const std::string word = simplified(form);
  if (!std::ranges::all_of(word, is_letter)) return false;
  const auto is_close = [&](std::string_view known) {
    return edit_distance(word, known) <= known.size() / 4 ||
           std::ranges::is_permutation(word, known);
  };
  return is_one_of(word, foreign_forms) || std::ranges::any_of(split(known_forms, ' '), is_close);
}

// Optuna could not tell 1 from 1.0.
std::string identity_of(const Choice& choice) {
  const Json value = choice_value(choice);
  const bool exact = value.is_number() && std::abs(value.get<double>()) < largest_whole;
  return exact ? fmt::format("{}", value.get<double>() + 0.0) : dump_json(value);
}

class Builder {
 public:
  Builder(std::string name, std::string_view text) : text_(trim(text)) {
    parameter_.name = std::move(name);
  }

  Parameter build() {
    const auto call = parse_call(text_);
    if (!call || !is_one_of(call->form, known_forms)) {
      fail(
          "use uniform(a,b[,step]), loguniform(a,b), int(a,b[,step]), logint(a,b) or "
          "choice(x,y,...)" +
          (call ? suggestion(call->form, known_forms) : ""));
    }
    if (!call->closed) fail("a bracket or quote is not closed; is it one quoted word?");
    if (call->form == "choice") {
      read_choices(call->arguments);
    } else {
      read_range(*call);
    }
    return parameter_;
  }

 private:
  [[noreturn]] void fail(std::string_view fault) const {
    throw UsageError("\"{}\" is {}: {}\nto pass it on as it is, put a backslash before it",
                     parameter_.name, text_, fault);
  }

  void read_choices(const std::vector<std::string_view>& arguments) {
    if (!is_utf8(text_)) fail("a choice must be valid UTF-8");
    std::set<std::string> seen;
    for (const auto text : arguments) {
      if (text.empty())
        fail(arguments.size() == 1 ? "it needs at least one value" : "a value is empty");
      const Choice choice = parse_choice(text);
      if (!seen.insert(identity_of(choice)).second) {
        fail(fmt::format("{} is in it twice", text));
      }
      parameter_.choices.push_back(choice);
    }
    parameter_.kind = Parameter::Kind::choice;
    parameter_.high = static_cast<double>(arguments.size() - 1);
    parameter_.step = 1;
  }

  double read_number(std::string_view text) const {
    const auto value = parse_real(text);
    if (!value || !(std::abs(*value) < 1e300)) {
      fail(fmt::format("\"{}\" is not a finite number", text));
    }
    if (parameter_.kind == Parameter::Kind::integer) {
      if (*value != std::floor(*value)) fail(fmt::format("{} is not a whole number", text));
      if (std::abs(*value) > largest_whole) fail(fmt::format("{} is beyond 1e15", text));
    }
    return *value + 0.0;  // no negative zero
  }

  void read_range(const Call& call) {
    Parameter& p = parameter_;
    p.kind = call.form.ends_with("int") ? Parameter::Kind::integer : Parameter::Kind::real;
    p.log = call.form.starts_with("log");
    const auto& arguments = call.arguments;
    if (arguments.size() < 2 || arguments.size() > (p.log ? 2 : 3)) {
      fail(fmt::format("{} takes a lower and an upper bound, and {} step", call.form,
                       p.log ? "no" : "optionally a"));
    }
    p.low = read_number(arguments[0]);
    p.high = read_number(arguments[1]);
    if (p.low > p.high) fail("the lower bound is above the upper bound");
    if (p.log && p.low <= 0) {
      fail(fmt::format("it uses a log scale, so the lower bound must be above 0 (got {})", p.low));
    }
    if (p.kind == Parameter::Kind::integer) p.step = 1;
    if (arguments.size() == 3) read_step(read_number(arguments[2]));
  }

  void read_step(double step) {
    Parameter& p = parameter_;
    if (step <= 0) fail(fmt::format("the step must be above 0 (got {})", step));
    if (p.kind == Parameter::Kind::real && step < std::max(-p.low, p.high) * 1e-12) {
      fail("the step is too fine; leave it out");
    }
    const bool has_width = p.low < p.high;
    p.step = step;
    p.end_on_a_step();
    if (has_width && p.low == p.high) fail("the step is larger than the range");
  }

  std::string_view text_;
  Parameter parameter_;
};

}  // namespace

Choice parse_choice(std::string_view text) {
  const bool quoted =
      text.size() > 1 && text.front() == text.back() && contains("'\"", text.substr(0, 1));
  return {.text = std::string(quoted ? text.substr(1, text.size() - 2) : text), .quoted = quoted};
}

Parameter parse_declaration(std::string_view text) {
  const auto equals = text.find('=');
  const std::string name(trim(text.substr(0, equals)));
  if (equals == std::string_view::npos || !is_printable_name(name)) {
    throw UsageError("--param takes NAME=RANGE, as in 'lr=loguniform(1e-5,1e-1)' (got \"{}\")",
                     text);
  }
  const auto value = text.substr(equals + 1);
  if (is_range_expression(value)) return parse_range_expression(name, value);
  return {
      .name = name, .kind = Parameter::Kind::choice, .step = 1, .choices = {parse_choice(value)}};
}

Json parse_configuration(std::string_view text) {
  // Quotes count only at the start of an argument, so each value becomes one.
  Json values = Json::object();
  for (std::string_view rest = text; !rest.empty() || values.empty();) {
    const auto equals = rest.find('=');
    const std::string name(trim(rest.substr(0, equals)));
    const std::string list = fmt::format("({})", rest.substr(equals + 1));
    const auto call = parse_call(list);
    if (equals == std::string_view::npos || name.empty() || contains(name, ",") || !call ||
        !call->closed || call->arguments.front().empty()) {
      throw UsageError("--try takes NAME=VALUE pairs, as in lr=3e-4,batch_size=64 (got \"{}\")",
                       text);
    }
    if (values.contains(name)) throw UsageError("--try {} names \"{}\" twice", text, name);
    const std::string_view value = call->arguments.front();
    values[name] = choice_value(parse_choice(value));
    const auto comma = rest.find(',', equals + (value.end() - std::string_view(list).begin()));
    rest = comma == std::string_view::npos ? "" : rest.substr(comma + 1);
  }
  return values;
}

bool is_range_expression(std::string_view text) {
  const auto call = parse_call(text);
  return call && (is_one_of(call->form, known_forms) || (call->closed && is_misspelt(call->form)));
}

Parameter parse_range_expression(std::string name, std::string_view text) {
  return Builder(std::move(name), text).build();
}

}  // namespace inspan
