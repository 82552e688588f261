#include <sys/socket.h>
#include <sys/un.h>

#include <cmath>

#include "base/terminal_text.h"
#include "base/text.h"
#include "base/units.h"
#include "jobs/batch/batch_file.h"
#include "machine/device/visibility.h"
#include "machine/lease/lease_record.h"
#include "machine/lease/ticket.h"
#include "machine/os/mounts.h"
#include "machine/os/proc.h"
#include "machine/os/threads.h"
#include "targets.h"
#include "tuning/loop/trial_channel.h"
#include "tuning/search/distribution.h"
#include "tuning/search/expression.h"

namespace inspan {
namespace {

void check_values(const Parameter& parameter) {
  for (const double unit : {0.0, 0.37, 1.0}) {
    const double value = parameter.from_unit(unit);
    require(value >= parameter.low && value <= parameter.high, "a drawn value is in its range");
    require(parameter.admit(value).has_value(), "a drawn value is admitted");
    require(std::isfinite(parameter.to_unit(value)), "a value has a place for samplers");
    parameter.text(value);
  }
  const auto stored = from_distribution(parameter.name, to_distribution(parameter));
  require(stored.has_value(), "a stored parameter is read back");
}

void space(std::string_view input) {
  std::vector<std::string> words;
  for (const auto word : split(input, '\n')) words.emplace_back(word);
  try {
    const CommandTemplate command(words);
    for (const Parameter& parameter : command.space()) check_values(parameter);
    const auto filled = command.fill(settings_at(command.space(),
                                                 [&] {
                                                   Point lowest;
                                                   for (const auto& one : command.space())
                                                     lowest.push_back(one.low);
                                                   return lowest;
                                                 }()),
                                     "folder");
    require(contains(input, "${") || filled.size() == words.size(), "a value stays one word");
  } catch (const UsageError&) {
    return;
  }
}

void option_values(std::string_view input) {
  require(parse_duration(input).value_or(0s) >= 0s, "a duration is not negative");
  parse_bytes(input);
  try {
    if (input.starts_with('=')) return check_values(parse_declaration(input.substr(1)));
    if (contains(input, "=")) return require(parse_configuration(input).is_object(), "it is a map");
    parse_device_list(input);
  } catch (const UsageError&) {
    return;
  }
}

std::string curve_of(std::string_view output, std::size_t piece) {
  PrintedMetrics reader({.name = "val_loss"});
  for (std::size_t at = 0; at < output.size(); at += piece) reader.feed(output.substr(at, piece));
  reader.finish();
  std::string curve = reader.problem().value_or("");
  for (const auto& [point, beside, position] : reader.take_readings())
    curve += fmt::format(" {}:{}", point.step, point.value);
  return curve;
}

void metric_lines(std::string_view input) {
  require(curve_of(input, input.size()) == curve_of(input, 3), "the pieces make no difference");
}

void terminal_text(std::string_view input) {
  const std::string shown = printable(strip_escapes(input));
  const auto is_control = [](char c) { return (c >= 0 && c < ' ') || c == '\x7f'; };
  require(is_utf8(shown) && std::ranges::none_of(shown, is_control), "it is safe to show");
  require(display_width(shorten(shown, 9)) <= 9, "shortened text fits");
  for (const auto& line : wrap(shown, 9)) require(display_width(line) <= 9, "wrapped text fits");
}

void batch_file(std::string_view input) {
  try {
    for (const BatchLine& line : parse_batch(input, "jobs.txt")) {
      require(!line.is_plain || line.commands.size() == 1, "a plain line is one command");
      require(!line.is_plain || !line.commands[0].words.empty(), "which has a word");
      for (const LineCommand& command : line.commands)
        require(command.start <= line.text.size(), "a command starts in its line");
      public_text(line);
    }
  } catch (const UsageError&) {
    return;
  }
}

void lease_records(std::string_view input) {
  if (const auto lease = parse_lease_record({.name = "lease-a", .text = std::string(input)})) {
    require(lease->command == printable(lease->command), "a lease's command is safe to show");
    const auto again = parse_lease_record({.name = "lease-a", .text = to_text(*lease)});
    require(again && again->pid == lease->pid && again->uuids == lease->uuids, "it is read back");
  }
  if (const auto ticket = parse_ticket({.name = "wait-a", .text = std::string(input)}))
    require(ticket->command == printable(ticket->command), "a ticket's command is safe to show");
}

void proc_files(std::string_view input) {
  if (const auto process = parse_process_stat(input))
    require(contains(input, "(" + process->name + ")"), "a process keeps its name");
  parse_schedstat(input);
  counter_in(input, "VmRSS:");
  classify_wait('S', input);
  const auto mounts = parse_mounts(input);
  if (const auto mount = mount_holding(mounts, "/data/a b/c")) mount->describe();
}

void trial_protocol(std::string_view input) {
  static const SearchOptions options{.command = CommandTemplate({}),
                                     .definition = {.objectives = {{"loss"}}},
                                     .metric = {.name = "loss", .is_returned = true},
                                     .sampler = {sample_random},
                                     .scheduler = {.kind = Scheduler::Kind::median}};
  // The cache is never synced, so nothing is read or written.
  static const auto database = open_database({.file = "/dev/null"}, Access::read, {});
  const TrialCache cache(*database, 1, options.definition, Curves::of_all);
  const TrialChooser chooser(options, cache);
  StepPatterns patterns;
  TrialRecorder recorder(options, chooser, patterns, {});
  TrialChannel channel(recorder);

  const Fd client(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto length = 1 + channel.address().copy(&address.sun_path[1], sizeof address.sun_path - 1);
  require(connect(client.get(), reinterpret_cast<const sockaddr*>(&address),
                  offsetof(sockaddr_un, sun_path) + length) == 0,
          "the channel listens");
  send(client.get(), input.data(), input.size(), MSG_DONTWAIT);
  channel.serve();
  std::array<char, 16> answer{};
  const bool is_answered = recv(client.get(), answer.data(), answer.size(), MSG_DONTWAIT) > 0;
  require(is_answered || !contains(input, "\n") || contains(input, "should_prune") ||
              contains(input, "logged") || contains(input, "writes"),
          "a request is answered");
  for (const Setting& setting : recorder.settings()) check_values(*setting.parameter);
  recorder.end();
}

}  // namespace

const std::vector<FuzzTarget>& fuzz_targets() {
  static const std::vector<FuzzTarget> targets{
      {"space",
       space,
       {"train\n--lr\nloguniform(1e-5,1e-1)\n--n=int(1,9,2)\n{trial_dir}\n\\choice(a)",
        "f\na=choice([64,64],'x,y',None,0.5)\nuniform(-1,1,0.1)\nw=logint(1,64)\n${args}"}},
      {"option_values",
       option_values,
       {"=lr=uniform(0,1)", "=epochs=3", "lr=3e-4,layers=[64,64],s='a,b'", "1h30m", "1.5G",
        "0,4-7"}},
      {"metric_lines",
       metric_lines,
       {"epoch=1 val_loss=0.5 acc=91.2%\nEpoch [2/9] Val Loss: 3e-1\r\n",
        "{'step': 3, 'val': {'loss': tensor(0.31, device='cuda:0')}}\n",
        "\x1b[32m 40%|##| 4/10 [00:01<00:02, val_loss=nan]\x1b[0m\r[val] loss 1,234.5\n"}},
      {"terminal_text", terminal_text, {"\x1b]0;title\x07\x1b[2J 한국어 😀 e\u0301 a\tb\x9b"}},
      {"lease_records",
       lease_records,
       {R"({"version":1,"pid":7,"start_ticks":3,"since":1.7e9,"count":2,"min_memory":0,)"
        R"("allow_busy":false,"devices":["GPU-1"],"command":"a \u001b"})"}},
      {"proc_files",
       proc_files,
       {"42 (a) b) S 1 42 42 0 -1 4194304 9 0 0 0 7 3 1 2 20 0 1 0 1234 5000 300 1844 1 1 0 0\n",
        "1200 3400 5\n", "Name:\tx\nVmRSS:\t  1200 kB\n",
        "36 35 98:0 /a /data/a\\040b rw shared:1 - nfs4 files:/export rw\n"}},
      {"batch_file",
       batch_file,
       {"# a\ntrain.py --lr 1 'a b' \"c\\\"d\" \\\n  e & # f\n",
        "cd x && A_KEY=1 t.py $B 2>&1 | tee log;\r\n"}},
      {"trial_protocol",
       trial_protocol,
       {R"({"request":"suggest","rank":0,"name":"x","distribution":{"name":"FloatDistribution",)"
        R"("attributes":{"low":0.1,"high":2,"step":0.5,"log":false}}})"
        "\n"
        R"({"request":"suggest","rank":1,"name":"n","distribution":{"name":"IntDistribution",)"
        R"("attributes":{"low":1,"high":9,"step":1,"log":true}}})"
        "\n",
        R"({"request":"suggest","rank":0,"name":"c","distribution":{"name":)"
        R"("CategoricalDistribution","attributes":{"choices":["a",null,2]}}})"
        "\n"
        R"({"request":"attribute","rank":0,"name":"a","value":[1]})"
        "\n"
        R"({"request":"result","rank":0,"value":{"loss":"inf"}})"
        "\n",
        R"({"request":"intermediate","rank":0,"step":1,"value":0.5})"
        "\n"
        R"({"request":"report","rank":0,"metrics":{"step":2,"loss":0.5,"a":1}})"
        "\n"
        R"({"request":"should_prune","rank":1,"attempt":0})"
        "\n"
        R"({"request":"pruned","rank":0})"
        "\n"}}};
  return targets;
}

}  // namespace inspan
