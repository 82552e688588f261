#pragma once

#include <list>
#include <string>
#include <vector>

#include "machine/os/fd.h"
#include "machine/os/poll_set.h"

namespace inspan {

// Takes lines from our own user's processes on an abstract Unix socket, which leaves no file and
// also reaches those that inherit no descriptors. Nothing here blocks.
class LineServer {
 public:
  struct Line {
    int client = 0;
    std::string text;
    bool is_end = false;  // no line: the client has gone
  };

  LineServer();

  const std::string& name() const { return name_; }
  void watch(PollSet& events) const;
  // It reads only so much from each client, so that none can keep us from other work.
  std::vector<Line> receive();
  bool has_clients() const { return !clients_.empty(); }
  // A client that has gone, or does not read its answers, gets none.
  void send(int client, const std::string& text) const;

 private:
  struct Client {
    int id = 0;
    Fd socket;
    std::string pending;
  };

  void accept_clients();

  std::string name_;
  Fd listener_;
  std::list<Client> clients_;
  int next_id_ = 0;
};

}  // namespace inspan
