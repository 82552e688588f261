#include "recipes/squad/squad.h"

#include <ATen/Context.h>

#include "base/messages.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "recipes/common/training_run.h"
#include "recipes/squad/answering.h"
#include "squad/predictions.h"

namespace inspan {
namespace {

void score_squad(const SquadSettings& settings) {
  QuestionSet set = read_questions(settings.predict_file, Offsets::optional);
  set.require_labels("scoring");
  settle_faults(set, BadOffsets::warn, print_warning);
  fmt::print("{}\n", dump_json(score_predictions(settings.score, set, print_warning), 2));
  if (std::fflush(stdout) != 0) throw_errno("write the scores");
}

void predict_squad(const SquadPlan& plan, const World& world) {
  const auto say = [&](const std::string& text) {
    if (world.rank() == 0) print_note(text);
  };
  say(fmt::format("answering {} in {}, with {}",
                  count_of(plan.asked->set().questions.size(), "question"),
                  count_of(plan.asked->size(), "window"), describe_ranks(world)));
  plan.model->to(world.device());
  const auto answers = answer_questions(plan, world);
  fail_together(world, [&] {
    if (answers) answers->write(plan.out.path());
  });
  if (answers && !answers->scores().is_null()) fmt::print("{}\n", scores_line(answers->scores()));
  std::fflush(stdout);
  say("the answers are in " + (plan.out.path() / "predictions.json").string());
}

}  // namespace

void run_squad(SquadSettings settings) {
  if (!settings.score.empty()) return score_squad(settings);
  const SquadPlan plan(std::move(settings));
  if (!plan.training) plan.out.check_holds_no_other_model(plan.pretrained.source());
  if (plan.settings.only_check) return plan.training ? plan.out.check(plan.identity()) : void();
  const auto world = World::from_environment();
  if (world.size() > 1) plan.check_same(world);
  // cuDNN's attention builds a plan for each new length, which takes about a second.
  at::globalContext().setSDPUseCuDNN(false);
  if (plan.settings.tf32) at::globalContext().setAllowTF32CuBLAS(true);
  if (plan.settings.tf32 && world.device().is_cpu() && world.rank() == 0)
    print_note("--tf32 has no effect on CPUs");
  (plan.training ? train_squad : predict_squad)(plan, world);
}

}  // namespace inspan
