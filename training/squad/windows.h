#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "squad/questions.h"
#include "text/word_piece.h"

namespace inspan {

struct WindowOptions {
  std::int64_t length = 384;
  // How many tokens of context a window shares with the next; at most 3/4 of those that it holds.
  std::int64_t overlap = 128;
};

// One input of the model: [CLS] question [SEP] part of the context [SEP].
struct Window {
  std::uint32_t question = 0;
  std::span<const Token> asked;
  std::span<const Token> context;
  // The places of the answer's first and last token. That of [CLS] unless all of it is here.
  std::int32_t answer_first = 0;
  std::int32_t answer_last = 0;

  std::int64_t context_at() const { return std::ssize(asked) + 2; }
  std::int64_t length() const { return context_at() + std::ssize(context) + 1; }
};

// The windows of a set of questions, in order. A context's tokens are held once for all of them.
class Windows {
 public:
  Windows(const QuestionSet& set, const WordPiece& tokenizer, const WindowOptions& options);
  Windows(const Windows&) = delete;
  Windows& operator=(const Windows&) = delete;

  const std::vector<Window>& all() const { return windows_; }
  // Padded to the row's length.
  void write_ids(const Window& window, std::span<std::int64_t> row) const;

  // A question keeps 64 tokens, or half a window if that is less.
  std::size_t shortened_questions() const { return shortened_questions_; }
  // How many answers no window holds whole.
  std::size_t lost_answers() const { return lost_answers_; }

 private:
  void slide(std::uint32_t index, const Question& question, const WindowOptions& options);

  std::int32_t first_id_;
  std::int32_t separator_id_;
  std::int32_t padding_id_;
  std::vector<std::vector<Token>> contexts_;
  std::vector<std::vector<Token>> questions_;
  std::vector<Window> windows_;
  std::size_t shortened_questions_ = 0;
  std::size_t lost_answers_ = 0;
};

}  // namespace inspan
