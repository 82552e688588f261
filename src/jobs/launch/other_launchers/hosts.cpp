#include "jobs/launch/other_launchers/hosts.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/fd.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

void add_host(Hosts& hosts, std::string_view name, std::string_view slots) {
  if (name.empty()) return;
  if (!is_this_machine(name)) {
    hosts.has_others = true;
    return;
  }
  hosts.has_this_one = true;
  if (const auto count = parse_integer(slots).value_or(0); count > 0 && count <= INT16_MAX)
    hosts.slots_here = hosts.slots_here.value_or(0) + count;
}

void add_entry(Hosts& hosts, std::string_view entry) {
  const auto parts = split(trim(entry), ':');
  add_host(hosts, parts.front(), parts.size() > 1 ? parts[1] : "");
}

}  // namespace

bool is_this_machine(std::string_view name) {
  // Other names are not looked up, since a name server may take its time.
  if (std::ranges::all_of(name, [](char c) { return is_digit(c) || c == '.'; }))
    return is_this_host(std::string(name));
  return name == "localhost" || split(name, '.').front() == split(host_name(), '.').front();
}

Hosts parse_host_list(std::string_view list) {
  Hosts hosts;
  for (const auto entry : split(list, ',')) add_entry(hosts, entry);
  return hosts;
}

Hosts read_hostfile(const Path& file) {
  std::error_code ignored;
  if (is_fifo(file, ignored)) return {.has_others = true};
  Hosts hosts;
  const std::string text = is_regular_file(file, ignored) ? read_file(file).value_or("") : "";
  for (auto line : split(text, '\n')) {
    line = trim(line.substr(0, line.find('#')));
    const auto first_word = [](std::string_view rest) {
      return rest.substr(0, rest.find_first_of(" \t"));
    };
    if (const auto at = line.find("slots="); at != std::string_view::npos) {
      add_host(hosts, first_word(line), first_word(line.substr(at + 6)));
    } else {
      add_entry(hosts, first_word(line));
    }
  }
  return hosts;
}

}  // namespace inspan
