#include "tuning/sweep/sweep.h"

#include <algorithm>
#include <cmath>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/expression.h"
#include "tuning/search/python_function.h"
#include "tuning/sweep/parameters.h"

namespace inspan {
namespace {

// The last ones only name the sweep on a server.
constexpr std::string_view sweep_keys =
    "parameters program command method metric early_terminate run_cap name description project "
    "entity controller apiVersion kind";

std::string find_program(const YamlFile& file, const YamlNode& node) {
  std::string program = file.text(node);
  // Looked for where we run, as the agent does, and else beside the file.
  const auto function = parse_function(program);
  const Path script = function ? function->file : program;
  const Path folder = file.path().parent_path();
  std::error_code ignored;
  if (std::filesystem::exists(script, ignored) ||
      !std::filesystem::exists(folder / script, ignored))
    return program;
  return folder / program;
}

std::string with_variables(const YamlFile& file, const YamlNode& node,
                           const Environment& environment) {
  constexpr std::string_view opening = "${envvar:";
  std::string word = file.text(node);
  for (auto at = word.find(opening); at != std::string::npos; at = word.find(opening, at)) {
    const auto end = word.find('}', at);
    if (end == std::string::npos) file.fail(node, "\"${envvar:\" is not closed");
    const std::string name = word.substr(at + opening.size(), end - at - opening.size());
    const auto value = lookup(environment, name);
    if (!value)
      file.fail(node, fmt::format("the command needs the variable {}, which is not set", name));
    word.replace(at, end + 1 - at, *value);
    at += value->size();
  }
  return word;
}

std::vector<std::string> read_command(const YamlFile& file, const Environment& environment) {
  const YamlNode* program = file.root().find("program");
  const YamlNode* command = file.root().find("command");
  if (command == nullptr) {
    if (program == nullptr) return {};
    const std::string script = find_program(file, *program);
    if (contains(script, ".py:")) return {script};
    return {"${interpreter}", script, "${args}"};
  }
  if (command->kind != YamlNode::Kind::list || command->children.empty()) {
    file.fail(*command, R"("command" needs a list with one word a line, such as "- ${program}")");
  }
  auto macros = argument_macros();
  macros.insert(macros.end(), {"${env}", "${interpreter}", "${program}"});
  std::vector<std::string> words;
  for (const auto& node : command->children) {
    const std::string word = with_variables(file, node, environment);
    // Others, such as Hydra's "${oc.env:HOME}", are the command's own business.
    const bool is_like_macro = word.starts_with("${") && word.ends_with('}') &&
                               word.find_first_of(".:") == std::string::npos;
    if (is_like_macro && std::ranges::count(macros, word) == 0) {
      file.fail(node, fmt::format("unknown macro {}{}", word, suggestion(word, macros)));
    }
    const bool names_program = contains(word, "${program}");
    if (names_program && program == nullptr)
      file.fail(node, "${program} needs the key \"program\"");
    if (word != "${env}")
      words.push_back(names_program ? replace_all(word, "${program}", find_program(file, *program))
                                    : word);
  }
  if (words.empty()) file.fail(*command, "\"command\" names no program");
  // That is what "${env}" was there for.
  if (contains(words.front(), "=")) words.insert(words.begin(), "env");
  return words;
}

void read_metric(const YamlFile& file, const YamlNode& metric, const Notify& note, Sweep& sweep) {
  file.require_keys(metric, "name goal target impute impute_while_running", note);
  const YamlNode* name = metric.find("name");
  if (name == nullptr) file.fail(metric, R"("metric" needs a "name")");
  const std::string text = file.text(*name);
  if (!is_printable_name(text)) file.fail(*name, "the metric needs a printable name");
  sweep.metric = text;
  if (const YamlNode* goal = metric.find("goal"))
    sweep.maximizes = file.word(*goal, "minimize maximize") == "maximize";
  if (const YamlNode* target = metric.find("target")) sweep.target = file.number(*target);
}

Scheduler read_scheduler(const YamlFile& file, const YamlNode& node, const Notify& note) {
  file.require_keys(node, "type min_iter max_iter s eta strict", note);
  if (const YamlNode* type = node.find("type")) file.word(*type, "hyperband");
  Scheduler scheduler{.kind = Scheduler::Kind::asha};
  if (const YamlNode* eta = node.find("eta")) {
    scheduler.reduction = file.number(*eta);
    if (scheduler.reduction < 1.1)
      file.fail(*eta, fmt::format("\"eta\" must be 1.1 or more (got {}); 3 is usual",
                                  scheduler.reduction));
  }
  if (const YamlNode* least = node.find("min_iter")) {
    scheduler.first_rung = file.count(*least);
  } else if (const YamlNode* most = node.find("max_iter")) {
    const YamlNode* brackets = node.find("s");
    if (brackets == nullptr)
      file.fail(*most, R"("max_iter" needs "s", the number of brackets; or use "min_iter")");
    const double rung = static_cast<double>(file.count(*most)) /
                        std::pow(scheduler.reduction, file.count(*brackets));
    scheduler.first_rung = static_cast<std::size_t>(std::max(rung, 1.0));
  }
  return scheduler;
}

void require_grid(const YamlFile& file, const Sweep& sweep) {
  for (const auto& [parameter, path] : sweep.parameters) {
    if (parameter.value_count()) continue;
    const YamlNode* node = &file.root();
    for (const auto& key : path) node = node->find("parameters")->find(key);
    file.fail(*node, fmt::format("the method is grid, but \"{}\" is continuous; give it "
                                 "\"values\", or use random or bayes",
                                 parameter.name));
  }
}

bool holds_only_parameters(const YamlNode& root) {
  return root.kind == YamlNode::Kind::map &&
         std::ranges::none_of(root.children, [](const YamlNode& node) {
           return node.key == "parameters" ||
                  (is_one_of(node.key, "program method") && node.kind == YamlNode::Kind::scalar &&
                   !is_range_expression(node.text));
         });
}

}  // namespace

bool is_sweep_file(std::string_view word) {
  return is_one_of(lowercase(Path(word).extension().string()), ".yaml .yml .json");
}

Sweep read_sweep(const Path& path, const Environment& environment, const Notify& note) {
  return read_sweep(YamlFile(path), environment, note);
}

Sweep read_sweep(const YamlFile& file, const Environment& environment, const Notify& note) {
  const YamlNode& root = file.root();
  if (holds_only_parameters(root)) return {.parameters = read_parameters(file, root, note, false)};
  file.require_keys(root, sweep_keys, note);
  const auto given = [&](std::string_view key) {
    const YamlNode* node = root.find(key);
    return node != nullptr && node->kind != YamlNode::Kind::null ? node : nullptr;
  };
  const YamlNode* parameters = root.find("parameters");
  if (parameters == nullptr) file.fail(root, "the sweep has no \"parameters\"");
  Sweep sweep{.command = read_command(file, environment)};
  if (const YamlNode* method = given("method"))
    sweep.sampler = replace_all(file.word(*method, "bayes random grid"), "bayes", "auto");
  sweep.parameters = read_parameters(file, *parameters, note, sweep.sampler == "grid");
  sweep.is_whole = true;
  if (sweep.sampler == "grid") require_grid(file, sweep);
  if (const YamlNode* metric = given("metric")) read_metric(file, *metric, note, sweep);
  if (const YamlNode* early = given("early_terminate"))
    sweep.scheduler = read_scheduler(file, *early, note);
  if (const YamlNode* cap = given("run_cap")) sweep.run_cap = file.count(*cap);
  return sweep;
}

}  // namespace inspan
