#include "tuning/loop/code_files.h"

#include "support.h"

namespace inspan {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::Not;

TEST(CodeFiles, ACommandNamesItsScriptsAndConfigsButNotItsData) {
  const auto files =
      files_named_in(Words{"python", "train.py", "--config=base.yaml", "--data", "set.csv"});
  EXPECT_THAT(files, IsSupersetOf({"train.py", "base.yaml"}));
  EXPECT_THAT(files, Not(Contains("set.csv")));
  EXPECT_THAT(files_named_in(Words{"sh", "-c", "set -e; python a.py $0"}), Contains("a.py"));
}

TEST(CodeFiles, AConfigIsToldFromDataAndOutputsByItsFlag) {
  const auto files = files_named_in(Words{"a.py", "--config", "a.json", "--train", "b.json",
                                          "--save-config", "used.yaml", "--out=c.yaml"});
  EXPECT_THAT(files, ElementsAre("a.py", "a.json"));
}

TEST(CodeFiles, ModulesAreLookedForWhereTheScriptExtendsItsPath) {
  const char* script = "sys.path.insert(0, os.path.join(HERE, '..', 'lib'))\nfrom m import k\n";
  EXPECT_THAT(files_used_by("app/train.py", script, {}), Contains("lib/m.py"));
}

TEST(CodeFiles, AScriptUsesWhatItImportsInAnyForm) {
  const std::string script =
      "import os, net.layers as layers\r\nfrom data import (\n  loader,\n)\n"
      "def late():\n    from ..common import losses\n# import unused\n";
  const auto files = files_used_by("app/train.py", script, Words{"app"});
  EXPECT_THAT(files, IsSupersetOf({"app/net/__init__.py", "app/net/layers.py", "app/data.py",
                                   "app/data/loader.py", "common/losses.py"}));
  EXPECT_THAT(files, Not(Contains("app/unused.py")));
}

}  // namespace
}  // namespace inspan
