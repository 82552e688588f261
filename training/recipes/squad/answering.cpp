#include "recipes/squad/answering.h"

#include <ATen/Functions.h>

#include <cstring>

#include "base/numbers.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "comm/devices.h"
#include "inspan/loader.h"
#include "inspan/memory.h"

namespace inspan {
namespace {

class WindowReader {
 public:
  WindowReader(const SquadPlan& plan, const World& world)
      : plan_(plan), world_(world), most_rows_(plan.settings.pass_size(world)) {}

  // In as many passes as memory needs.
  void read(const Batch& batch) {
    for (std::int64_t done = 0; done < batch.size();) {
      const Batch part = batch.slice(done, std::min(done + most_rows_, batch.size()));
      at::Tensor logits;
      try {
        const Autocast autocast(world_.device(), plan_.settings.precision());
        logits = plan_.model->forward(part.tensors[0], part.tensors[1], part.tensors[2]).cpu();
      } catch (const std::exception& error) {
        if (!is_out_of_memory(error) || part.size() == 1) throw;
        most_rows_ = part.size() / 2;
        release_own_cache(world_);
        continue;
      }
      weigh(logits, part.tensors[4].cpu());
      done += part.size();
    }
  }

  const std::vector<Candidate>& candidates() const { return candidates_; }

 private:
  void weigh(const at::Tensor& logits, const at::Tensor& indices) {
    const auto row_of = [&](int side, std::int64_t row) {
      return std::span(logits[side][row].const_data_ptr<float>(), logits.size(2));
    };
    if (!logits.isfinite().all().item<bool>()) {
      throw Error("the model's output is not finite; try {}",
                  plan_.settings.amp == "fp16" ? "--amp bf16" : "training with a lower --lr");
    }
    for (std::int64_t row = 0; row < indices.size(0); ++row) {
      add_candidates(plan_.asked->windows().all().at(indices[row].item<std::int64_t>()),
                     row_of(0, row), row_of(1, row), plan_.settings.spans, candidates_);
    }
  }

  const SquadPlan& plan_;
  World world_;
  std::int64_t most_rows_;
  std::vector<Candidate> candidates_;
};

std::vector<Candidate> gather_candidates(const World& world, std::span<const Candidate> own) {
  static_assert(std::is_trivially_copyable_v<Candidate>);
  const std::string bytes =
      join(gather_bytes(world, {reinterpret_cast<const char*>(own.data()), own.size_bytes()}), "");
  std::vector<Candidate> all(bytes.size() / sizeof(Candidate));
  std::ranges::copy(bytes, reinterpret_cast<char*>(all.data()));
  return all;
}

}  // namespace

std::optional<Answers> answer_questions(const SquadPlan& plan, const World& world) {
  const SquadSettings& settings = plan.settings;
  const std::int64_t batch_size = std::max<std::int64_t>(settings.batch_size, world.size());
  Loader loader(plan.asked, world,
                {.batch_size = batch_size, .evaluation = true, .lengths = plan.asked->lengths()},
                {.threads = 1});
  WindowReader reader(plan, world);
  const bool was_training = plan.model->is_training();
  plan.model->eval();
  fail_together(world, [&] {
    const at::NoGradGuard no_graph;
    ProgressMeter progress(settings.progress_on(world), loader.sampler().steps_per_epoch(),
                           static_cast<double>(batch_size), "windows");
    for (const Batch& batch : loader) {
      reader.read(batch);
      progress.advance(loader.sampler().step(), "predicting");
    }
  });
  plan.model->train(was_training);
  auto candidates = gather_candidates(world, reader.candidates());
  std::optional<Answers> answers;
  on_rank_0(world, [&] {
    const QuestionSet& set = plan.asked->set();
    answers.emplace(set, judge(set, std::move(candidates), settings.spans), plan.null_threshold());
  });
  return answers;
}

std::string scores_line(const Json& scores) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : scores.items()) {
    if (!name.ends_with("total"))
      pairs.push_back(fmt::format("{}={}", name, brief_number(value.get<double>())));
  }
  return join(pairs, " ");
}

}  // namespace inspan
