#pragma once

#include <map>
#include <string>
#include <vector>

#include "machine/os/line_server.h"
#include "tuning/loop/trial_recorder.h"

namespace inspan {

// Our side of python/inspan/_channel.py. A request is a line of JSON with "request" and "rank", and
// its answer one with "value" or "error". What a hook sends gets no answer. The program carries the
// package, so the two always match.
class TrialChannel {
 public:
  explicit TrialChannel(TrialRecorder& recorder) : recorder_(recorder) {}

  const std::string& address() const { return server_.name(); }
  void watch(PollSet& events) const { server_.watch(events); }
  void serve();
  // Once the trial's processes have ended: all that they had sent.
  void serve_the_rest();
  // The files that the trial has begun to write afresh, since the last call.
  std::vector<std::string> take_written_files() { return std::exchange(written_, {}); }

  // Whether the process that returned or raised TrialPruned on rank 0 has gone.
  bool has_leader_left() const { return leader_left_; }

 private:
  struct Question {
    int client = 0;
    std::int64_t attempt = 0;
    std::size_t turn = 0;
  };

  void take(const std::vector<LineServer::Line>& lines);
  // False if it is not a hook's.
  bool take_from_hook(const Json& request);
  // Absent if the answer has to wait for rank 0.
  std::optional<Json> answer(int client, const Json& request);
  void note(const std::string& kind, const Json& request);
  void answer_followers();

  TrialRecorder& recorder_;
  LineServer server_;
  std::map<std::int64_t, std::vector<bool>> verdicts_;  // those that rank 0 got, in each attempt
  std::map<int, std::size_t> turns_;
  std::vector<Question> unanswered_;
  std::vector<std::string> written_;
  std::optional<int> leader_;
  bool leader_left_ = false;
};

}  // namespace inspan
