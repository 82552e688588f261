
#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "base/units.h"
#include "support.h"

namespace inspan {
namespace {

TEST(Text, ShellLineQuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(shell_line(Words{"python", "--lr=0.1", "a b", "", "it's", "$HOME", "a\nb\x1b"}),
            R"(python --lr=0.1 'a b' '' 'it'\''s' '$HOME' $'a\nb\x1b')");
}

TEST(Text, StableHashIsFnv1a) {
  EXPECT_EQ(stable_hash("a"), "af63dc4c8601ec8c");
}

TEST(Text, EditDistanceCountsInsertionsDeletionsAndReplacements) {
  EXPECT_EQ(edit_distance("kitten", "sitting"), 3);
  EXPECT_EQ(edit_distance("", "abc"), 3);
  EXPECT_EQ(edit_distance("tep", "tpe"), 1);
}

TEST(TerminalText, EscapesAreStripped) {
  EXPECT_EQ(strip_escapes("\x1b[1;32mok\x1b[0m \x1b]0;title\a\x1b(Bdone\x1b["), "ok done");
}

TEST(TerminalText, ControlsAndBrokenBytesAreReplaced) {
  EXPECT_EQ(printable("a\x1b[2J\xff\xc2\x9b 한글"), "a?[2J?? 한글");
}

TEST(TerminalText, WideCharactersTakeTwoColumnsAndAreNeverCutInHalf) {
  EXPECT_EQ(display_width("a한"), 3);
  EXPECT_EQ(shorten("한글한글", 6), "한...");
}

RC_GTEST_PROP(TerminalText, AnyBytesBecomeValidTextThatFits, (const std::string& bytes)) {
  const std::string text = shorten(printable(bytes), 12);
  RC_ASSERT(is_utf8(text));
  RC_ASSERT(!contains(text, "\x1b"));
  RC_ASSERT(display_width(text) <= 12U);
}

TEST(Numbers, ParsingTakesTheWholeTextOrNothing) {
  EXPECT_EQ(parse_integer("+12"), 12);
  EXPECT_EQ(parse_real("3e-4"), 3e-4);
  for (const char* text : {"", "1x", " 1", "+-1", "0x10"}) EXPECT_FALSE(parse_real(text)) << text;
}

TEST(Units, DurationsUseTheirTwoLargestUnits) {
  EXPECT_EQ(format_duration(400ms), "0.4s");
  EXPECT_EQ(format_duration(59'800ms), "1m00s");
  EXPECT_EQ(format_duration(130min), "2h10m");
  EXPECT_EQ(format_duration(76h), "3d04h");
}

TEST(Units, DurationsAndSizesNeedAUnit) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("0.5s"), 500ms);
  EXPECT_EQ(parse_duration("0"), 0s);
  for (const char* text : {"", "5", "-1s", "s", "1x", "1e9h", "99999d"})
    EXPECT_FALSE(parse_duration(text)) << text;
  EXPECT_EQ(parse_bytes("1.5GiB"), 1536 * mebibyte);
  for (const char* text : {"20", "G", "1G1"}) EXPECT_FALSE(parse_bytes(text)) << text;
}

TEST(Units, UtcHasOptunasForm) {
  EXPECT_EQ(format_utc(from_unix_seconds(86'400.25)), "1970-01-02 00:00:00.250000");
}

TEST(TerminalText, WidthsAreUnicodes) {
  for (const char* wide : {"✅", "⚡", "한", "😀"}) EXPECT_EQ(display_width(wide), 2) << wide;
  EXPECT_EQ(display_width("e\u0301\u20d7"), 1);
}

}  // namespace
}  // namespace inspan
