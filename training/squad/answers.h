#pragma once

#include <cstdint>

#include "base/error.h"
#include "squad/json_file.h"
#include "squad/questions.h"

namespace inspan {

// Sets the question's answers, place and fault. False if `record` does not say what the answer is.
// What it throws goes on from "question 7".
bool read_answers(const LargeJson& record, std::string_view context, Offsets offsets,
                  Question& question);

// What to do about questions with a fault.
enum class BadOffsets : std::uint8_t {
  stop,
  skip,
  repair,  // and skip those whose context does not have the answer at all
  warn,    // where only the answers' text is needed
};

void settle_faults(QuestionSet& set, BadOffsets policy, const Notify& warn);

}  // namespace inspan
