#include "squad/windows.h"

#include <algorithm>

namespace inspan {

Windows::Windows(const QuestionSet& set, const WordPiece& tokenizer, const WindowOptions& options)
    : first_id_(tokenizer.id_of(tokenizer.special().first)),
      separator_id_(tokenizer.id_of(tokenizer.special().separator)),
      padding_id_(tokenizer.id_of(tokenizer.special().padding)) {
  for (const auto& context : set.contexts)
    contexts_.emplace_back(tokenizer.encode(context)).shrink_to_fit();
  const std::int64_t longest_question = std::min<std::int64_t>(64, options.length / 2);
  for (const auto& question : set.questions) {
    auto& tokens = questions_.emplace_back(tokenizer.encode(question.text));
    if (std::ssize(tokens) > longest_question) {
      tokens.resize(longest_question);
      ++shortened_questions_;
    }
    tokens.shrink_to_fit();
  }
  for (std::uint32_t i = 0; i < set.questions.size(); ++i) slide(i, set.questions[i], options);
}

void Windows::slide(std::uint32_t index, const Question& question, const WindowOptions& options) {
  const std::span<const Token> context = contexts_[question.context];
  const std::int64_t room = options.length - std::ssize(questions_[index]) - 3;
  const std::int64_t step = room - std::min(options.overlap, room * 3 / 4);
  const Span place = question.place.value_or(Span());
  const auto count_while = [&](const auto& holds) {
    return std::ranges::partition_point(context, holds, &Token::origin) - context.begin();
  };
  const std::int64_t first = count_while([&](Span token) { return token.end <= place.begin; });
  const std::int64_t last = count_while([&](Span token) { return token.begin < place.end; }) - 1;
  bool is_lost = question.place.has_value();
  for (std::int64_t start = 0, end = -1; end < std::ssize(context); start += step) {
    end = std::min(start + room, std::ssize(context));
    Window window{.question = index,
                  .asked = questions_[index],
                  .context = context.subspan(start, end - start)};
    if (start <= first && first <= last && last < end) {
      window.answer_first = static_cast<std::int32_t>(window.context_at() + first - start);
      window.answer_last = static_cast<std::int32_t>(window.context_at() + last - start);
      is_lost = false;
    }
    windows_.push_back(window);
  }
  if (is_lost) ++lost_answers_;
}

void Windows::write_ids(const Window& window, std::span<std::int64_t> row) const {
  auto next = row.begin();
  *next++ = first_id_;
  for (const auto part : {window.asked, window.context}) {
    next = std::ranges::transform(part, next, &Token::id).out;
    *next++ = separator_id_;
  }
  std::fill(next, row.end(), padding_id_);
}

}  // namespace inspan
