#include "jobs/launch/other_launchers/launcher_plan.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "jobs/launch/other_launchers/hosts.h"
#include "machine/device/visibility.h"

namespace inspan {
namespace {

using Text = std::optional<LauncherSetting<std::string>>;

// A launcher's command line, with the variables that it will get.
class Call {
 public:
  Call(std::string launcher, std::span<const std::string> words, std::size_t start,
       const OptionSyntax& syntax, Environment variables, Path start_folder)
      : name(std::move(launcher)),
        options(words, start, syntax),
        environment(std::move(variables)),
        folder(std::move(start_folder)) {}

  Text option(std::string_view names) const {
    const GivenOption* given = options.find(names);
    if (given == nullptr) return std::nullopt;
    return {{given->value, fmt::format("{}'s {}", name, given->typed)}};
  }

  Text variable(const std::string& key) const {
    const std::string value = lookup(environment, key).value_or("");
    if (value.empty()) return std::nullopt;
    return {{value, fmt::format("{}={}", key, value)}};
  }

  std::string name;
  LauncherOptions options;
  Environment environment;
  Path folder;  // that it starts in, from ours
};

// Absent for a word such as "gpu", which follows the lease.
std::optional<LauncherSetting<std::size_t>> count_in(const Text& text) {
  const auto count = text ? parse_integer(trim(text->value)).value_or(0) : 0;
  if (!text || count < 1) return std::nullopt;
  return {{static_cast<std::size_t>(count), text->source}};
}

std::size_t count_or_one(const Text& text) {
  return count_in(text).value_or(LauncherSetting<std::size_t>{1}).value;
}

LauncherSetting<std::set<int>> gpus_in(std::string_view list, const std::string& source) {
  LauncherSetting<std::set<int>> gpus{.source = source};
  for (const auto entry : split(list, ',')) {
    if (trim(entry).empty()) continue;
    const auto index = parse_integer(trim(entry)).value_or(-1);
    if (index < 0 || index > INT16_MAX) {
      throw UsageError(
          "{} is no list of GPU numbers\nleave it out, and choose GPUs with -g and "
          "--devices",
          source);
    }
    gpus.value.insert(static_cast<int>(index));
  }
  return gpus;
}

LauncherPlan plan_of_torchrun(const Call& call) {
  // Each of its options can also be a variable.
  const auto setting = [&](const char* option, const char* variable) {
    const Text given = call.option(option);
    return given ? given : call.variable(variable);
  };
  const Text nodes = setting("nnodes", "PET_NNODES");
  const Text ranks = setting("nproc_per_node", "PET_NPROC_PER_NODE");
  const Text endpoint = setting("rdzv_endpoint", "PET_RDZV_ENDPOINT");
  const Text backend = setting("rdzv_backend", "PET_RDZV_BACKEND");
  const bool has_agent_store = backend && backend->value == "c10d";
  const bool has_own_service = backend && !is_one_of(backend->value, "c10d static");
  return {
      .ranks = count_in(ranks ? ranks : Text({"1", "torchrun without --nproc-per-node"})),
      .spans_machines = nodes && split(nodes->value, ':').back() != "1",
      .port_option = endpoint || has_agent_store ? "--rdzv_endpoint=localhost:" : "--master_port=",
      .has_fixed_port = endpoint || (!has_agent_store && setting("master_port", "PET_MASTER_PORT")),
      .picks_free_port = setting("standalone", "PET_STANDALONE") || has_own_service ||
                         (endpoint && endpoint->value.ends_with(":0"))};
}

// The one that `accelerate config` writes, unless another is named.
std::optional<YamlFile> accelerate_config(const Call& call) {
  if (const Text named = call.option("config_file")) return YamlFile(call.folder / named->value);
  const auto folder = [&](const char* key, const std::string& usual) {
    return lookup(call.environment, key).value_or(usual);
  };
  const std::string home = folder("HOME", "");
  std::string cache = folder("HF_HOME", folder("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  if (cache.starts_with("~/")) cache.replace(0, 1, home);
  const Path file = Path(cache) / "accelerate/default_config.yaml";
  if (std::error_code ignored; call.option("cpu") || !is_regular_file(file, ignored))
    return std::nullopt;
  return YamlFile(file);
}

LauncherPlan plan_of_accelerate(const Call& call) {
  const auto config = accelerate_config(call);
  const auto setting = [&](const char* key) -> Text {
    if (Text given = call.option(key)) return given;
    const YamlNode* node = config ? config->root().find(key) : nullptr;
    if (!config || node == nullptr || node->kind == YamlNode::Kind::null) return std::nullopt;
    const std::string value = config->text(*node);
    return {{value, fmt::format("\"{}: {}\" in {}", key, value, config->path().string())}};
  };
  const std::size_t machines = count_or_one(setting("num_machines"));
  LauncherPlan plan{.ranks = count_in(setting("num_processes")),
                    .spans_machines = machines > 1,
                    .port_option = "--main_process_port=",
                    .has_fixed_port = setting("main_process_port").has_value()};
  if (plan.ranks) plan.ranks->value = std::max<std::size_t>(plan.ranks->value / machines, 1);
  const auto kind = setting("distributed_type");
  const auto uses_cpu = setting("use_cpu");
  if (call.option("cpu") || (uses_cpu && lowercase(uses_cpu->value) == "true") ||
      (kind && kind->value == "MULTI_CPU")) {
    plan.ranks.reset();
    return plan;
  }
  // With such a config it starts one process, whatever the count.
  if (kind && kind->value == "NO" &&
      !call.option("multi_gpu use_deepspeed use_fsdp use_megatron_lm"))
    plan.ranks.reset();
  if (const Text ids = setting("gpu_ids"); ids && ids->value != "all")
    plan.gpus = gpus_in(ids->value, ids->source);
  return plan;
}

// This machine's part of "node1:0,1@node2". Absent if it has none, and empty for all its GPUs.
std::optional<std::string_view> included_here(std::string_view include) {
  for (const auto entry : split(include, '@')) {
    const auto parts = split(entry, ':');
    if (is_this_machine(parts.front())) return parts.size() > 1 ? parts[1] : "";
  }
  return std::nullopt;
}

LauncherPlan plan_of_deepspeed(const Call& call) {
  const Text include = call.option("include i");
  const auto hostfile =
      call.option("hostfile H")
          .value_or(LauncherSetting<std::string>{"/job/hostfile", "/job/hostfile"});
  const Hosts hosts = read_hostfile(call.folder / hostfile.value);
  const bool includes_others =
      include &&
      parse_host_list(replace_all(replace_all(include->value, ",", ":"), "@", ",")).has_others;
  LauncherPlan plan{.ranks = count_in(call.option("num_gpus num_accelerators")),
                    .spans_machines = count_or_one(call.option("num_nodes")) > 1 ||
                                      hosts.has_others || includes_others,
                    .port_option = "--master_port=",
                    .has_fixed_port = call.option("master_port").has_value()};
  if (const Text exclude = call.option("exclude e")) {
    throw UsageError("{} makes it ignore the lease\nleave it out, and choose GPUs with {}",
                     exclude->source, plan.spans_machines ? "--include" : "-g and --devices");
  }
  const auto listed = include ? included_here(include->value) : "";
  if (include && listed && !listed->empty()) plan.gpus = gpus_in(*listed, include->source);
  if (!plan.ranks && !plan.gpus && listed && hosts.slots_here)
    plan.ranks = {{*hosts.slots_here, hostfile.source}};

  if (plan.spans_machines) {
    // It takes each machine's GPUs from 0 upwards, and one option cannot change that for this one.
    if (plan.gpus || !plan.ranks || !listed) return plan;
    auto& gpus = plan.gpus.emplace(LauncherSetting<std::set<int>>{.source = plan.ranks->source});
    for (std::size_t gpu = 0; gpu < std::min<std::size_t>(plan.ranks->value, INT16_MAX); ++gpu)
      gpus.value.insert(static_cast<int>(gpu));
    return plan;
  }
  // With any of these, it takes GPUs from 0 upwards. It does not let --num_nodes go with a list.
  for (const char* names : {"num_gpus num_accelerators", "num_nodes", "include i"}) {
    if (const GivenOption* given = call.options.find(names)) plan.replaced.push_back(*given);
  }
  plan.has_local_hostfile = hosts.has_this_one;
  return plan;
}

// As in "--map-by ppr:4:node".
Text ranks_mapped_to_a_node(const Call& call) {
  const Text mapping = call.option("map_by");
  if (!mapping) return std::nullopt;
  const auto parts = split(mapping->value, ':');
  if (parts.size() < 3 || parts[0] != "ppr" || parts[2] != "node") return std::nullopt;
  return {{std::string(parts[1]), mapping->source}};
}

LauncherPlan plan_of_mpi(const Call& call, std::span<const std::string> started) {
  const Text list = call.option("H host hosts");
  const Text file = call.option("hostfile machinefile f");
  Hosts hosts;
  if (file) hosts = read_hostfile(call.folder / file->value);
  if (list) hosts = parse_host_list(list->value);
  LauncherPlan plan{.spans_machines = hosts.has_others || call.option("host_discovery_script") ||
                                      count_or_one(call.variable("SLURM_JOB_NUM_NODES")) > 1};
  // The ranks of several programs, or of another launcher, are not ours to count.
  if (!is_launcher(started) && std::ranges::count(started, ":") == 0) {
    const Text total = call.option("n np c num_proc");
    Text here = call.option("N npernode ppn perhost");
    if (!here) here = ranks_mapped_to_a_node(call);
    if (!here && !plan.spans_machines) here = total;
    const bool is_mapped = call.option("map_by pernode").has_value();
    if (const Text source = list ? list : file;
        source && hosts.slots_here && !here && !total && !is_mapped)
      here = {{std::to_string(*hosts.slots_here), source->source}};
    plan.ranks = count_in(here);
    plan.fills_all_cores = !plan.spans_machines && !here && !list && !is_mapped;
  }
  for (const GivenOption& given : call.options.all()) {
    if (!is_one_of(given.name, "x env genv")) continue;
    if (given.value.starts_with("MASTER_PORT=")) plan.replaced.push_back(given);
    if (given.value.starts_with(fmt::format("{}=", cuda_visible_devices)))
      plan.gpus = gpus_in(split(given.value, '=').back(), call.name + "'s " + given.typed);
  }
  plan.has_fixed_port = !plan.replaced.empty() || call.variable("MASTER_PORT");
  return plan;
}

// For "env NAME=VALUE" before the launcher, or between it and what it starts.
void heed_assignment(const std::string& word, std::size_t at, LauncherPlan& plan) {
  if (word.starts_with("MASTER_PORT=") && plan.port_option.empty()) {
    plan.replaced.push_back({.at = at});
    plan.has_fixed_port = true;
  }
  if (!word.starts_with(fmt::format("{}=", cuda_visible_devices))) return;
  const auto list = split(word, '=').back();
  if (!list.empty() && list != "-1") {
    if (!plan.gpus || at >= plan.options_end) plan.gpus = gpus_in(list, word);
  } else if (!plan.gpus) {
    // Its ranks see no GPU, so they need none each.
    plan.ranks.reset();
    plan.fills_all_cores = false;
  }
}

// As in "env -C DIR" and "uv run --directory DIR".
Path folder_in(std::span<const std::string> wrappers) {
  Path folder;
  for (std::size_t at = 0; at < wrappers.size(); ++at) {
    const auto parts = split(wrappers[at], '=');
    if (!is_one_of(parts.front(), "-C --chdir --directory")) continue;
    if (parts.size() > 1) {
      folder /= parts[1];
    } else if (at + 1 < wrappers.size()) {
      folder /= wrappers[at + 1];
    }
  }
  return folder;
}

struct Dialect {
  LauncherKind kind;
  const char* name;
  OptionSyntax syntax;
};

constexpr std::array dialects{
    Dialect{LauncherKind::torchrun,
            "torchrun",
            {.flags = "h help standalone m module no_python run_path virtual_local_rank use_env",
             .takes_abbreviations = true}},
    Dialect{LauncherKind::accelerate,
            "accelerate",
            {.flags = "h help q quiet cpu multi_gpu tpu enable_cpu_affinity dynamo_use_fullgraph "
                      "dynamo_use_dynamic dynamo_use_regional_compilation use_deepspeed use_fsdp "
                      "use_parallelism_config use_megatron_lm same_network m module no_python "
                      "downcast_bf16 fp8_use_autocast_during_eval debug ipex use_xpu"}},
    Dialect{LauncherKind::deepspeed,
            "deepspeed",
            {.flags = "h help module no_python no_local_rank no_ssh no_ssh_check force_multi "
                      "save_pid bind_cores_to_rank elastic_training q quiet",
             .takes_abbreviations = true}},
    Dialect{
        LauncherKind::mpirun,
        "mpirun",
        {.one_value =
             "n np c N npernode ppn perhost H host hosts hostfile machinefile f x "
             "map_by bind_to rank_by cpu_set wdir wd path prefix output "
             "display stdin tune app personality runtime_options rtos xterm report_uri report_pid "
             "output_filename timeout iface launcher genvlist envlist",
         .two_values = "mca gmca prtemca pmixmca env genv"}},
    Dialect{LauncherKind::horovodrun,
            "horovodrun",
            {.flags = "h help v version cb check_build disable_cache verbose gloo mpi jsrun tcp "
                      "autotune no_autotune hierarchical_allreduce no_hierarchical_allreduce "
                      "hierarchical_allgather no_hierarchical_allgather torus_allreduce "
                      "no_torus_allreduce timeline_mark_cycles no_timeline_mark_cycles stall_check "
                      "no_stall_check mpi_threads_disable no_mpi_threads_disable "
                      "log_with_timestamp log_without_timestamp prefix_timestamp "
                      "prefix_output_with_timestamp"}}};

}  // namespace

std::optional<LauncherPlan> read_launcher(std::span<const std::string> words,
                                          const Environment& environment) {
  const auto found = find_launcher(words);
  if (!found || found->kind == LauncherKind::inspan) return std::nullopt;
  std::size_t start = found->arguments_at;
  if (found->kind == LauncherKind::accelerate && !words[start - 1].ends_with("launch")) {
    if (start == words.size() || words[start++] != "launch") return std::nullopt;
  }
  // As in "env CUDA_VISIBLE_DEVICES=0,1 torchrun".
  Environment assigned;
  for (const std::string& word : words.first(start)) {
    if (const auto equals = word.find('='); equals != std::string::npos)
      assigned[word.substr(0, equals)] = word.substr(equals + 1);
  }
  assigned.insert(environment.begin(), environment.end());

  const Dialect& dialect = *std::ranges::find(dialects, found->kind, &Dialect::kind);
  const Call call(dialect.name, words, start, dialect.syntax, std::move(assigned),
                  folder_in(words.first(start)));
  const auto started = words.subspan(call.options.end());
  // With nothing to start, it only prints its help or an error.
  if (started.empty()) return std::nullopt;
  LauncherPlan plan = found->kind == LauncherKind::torchrun     ? plan_of_torchrun(call)
                      : found->kind == LauncherKind::accelerate ? plan_of_accelerate(call)
                      : found->kind == LauncherKind::deepspeed  ? plan_of_deepspeed(call)
                                                                : plan_of_mpi(call, started);
  plan.kind = found->kind;
  plan.options_end = call.options.end();
  for (std::size_t at = 0; at < start; ++at) heed_assignment(words[at], at, plan);
  if (Path(started.front()).filename() == "env") {
    for (std::size_t at = plan.options_end + 1; at < words.size() && contains(words[at], "="); ++at)
      heed_assignment(words[at], at, plan);
  }
  if (plan.gpus && plan.gpus->value.empty()) plan.gpus.reset();
  return plan;
}

}  // namespace inspan
