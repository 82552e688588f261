#include "base/error.h"
#include "images/exif.h"
#include "state/safetensors.h"
#include "targets.h"
#include "text/word_piece.h"

namespace inspan {
namespace {

void check_safetensors(std::string_view bytes) {
  State state;
  try {
    state = decode_safetensors(bytes, "it");
  } catch (const Error&) {
    return;
  }
  const std::string written = encode_safetensors(state);
  require(encode_safetensors(decode_safetensors(written, "it")) == written, "it is read back");
}

// Also as a header, a line end and the data, so that a change need not fix up the length.
void fuzz_safetensors(std::string_view input) {
  check_safetensors(input);
  const std::size_t end = std::min(input.find('\n'), input.size());
  std::string framed;
  for (unsigned shift = 0; shift < 64; shift += 8) framed += static_cast<char>(end >> shift);
  framed += input;
  check_safetensors(framed.erase(8 + end, 1));
}

void fuzz_exif(std::string_view input) {
  const int orientation = exif_orientation(input);
  require(orientation >= 1 && orientation <= 8, "the orientation is one of the eight");
}

void fuzz_tokenizer(std::string_view input) {
  static const auto vocabulary = vocabulary_in(
      "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n##a\ne\n##e\ni\n##i\né\n,\n中\nᄒ\n##ᅡ\n");
  static const WordPiece uncased(vocabulary, {});
  static const WordPiece cased(vocabulary, {.lowercase = false, .strip_accents = false});
  for (const WordPiece* tokenizer : {&uncased, &cased}) {
    std::uint32_t last_begin = 0;
    for (const Token& token : tokenizer->encode(input)) {
      require(std::cmp_less(token.id, vocabulary.size()), "a token is in the vocabulary");
      require(token.origin.begin < token.origin.end && token.origin.end <= input.size(),
              "a token lies in the text");
      require(std::exchange(last_begin, token.origin.begin) <= token.origin.begin,
              "tokens are in order");
    }
  }
  vocabulary_in(input);
}

}  // namespace

const std::vector<FuzzTarget>& fuzz_targets() {
  using namespace std::string_literals;
  static const std::vector<FuzzTarget> targets{
      {"safetensors",
       fuzz_safetensors,
       {R"({"__metadata__":{},"a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},)"
        R"("b":{"dtype":"BOOL","shape":[0,3],"data_offsets":[8,8]}})"
        "\n12345678"}},
      {"exif",
       fuzz_exif,
       {"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0"s,
        "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x08\0\0"s}},
      {"tokenizer", fuzz_tokenizer, {"Aéa, [SEP]İi 中하 e\u0301\u0323😀\u200b\0 aaa"s}}};
  return targets;
}

}  // namespace inspan
