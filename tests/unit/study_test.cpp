#include "base/secrets.h"
#include "support.h"
#include "tuning/loop/identity.h"
#include "tuning/search/distribution.h"
#include "tuning/study/location.h"

namespace inspan {
namespace {

TEST(Distribution, AChoiceIsStoredAsANumberWhereItIsOne) {
  const auto stored =
      to_distribution(space_of({"choice(32,1e-3,adam,'7',nan,True,false,None)"}).front());
  EXPECT_EQ(dump_json(stored["attributes"]["choices"]),
            R"([32,0.001,"adam","7","nan",true,false,null])");
}

TEST(Storage, IsAUrlOrAPath) {
  EXPECT_EQ(parse_storage("sqlite:///a.db").file, "a.db");
  EXPECT_EQ(parse_storage("sqlite:////x/a.db").file, "/x/a.db");
  EXPECT_EQ(parse_storage("sqlite:///a.db?timeout=30").file, "a.db");
  EXPECT_EQ(parse_storage("x/a.db").file, "x/a.db");
  EXPECT_THAT(error_from([] { parse_storage("sqlite://a.db"); }), HasSubstr("three slashes"));
  EXPECT_EQ(error_from([] { parse_storage("mysql://me:secret@host/db"); }),
            "--storage does not support mysql; use postgresql://..., sqlite:///FILE or a path");
}

TEST(Storage, NeverShowsAPassword) {
  EXPECT_EQ(parse_storage("postgresql+psycopg2://me:secret@db/x").name(),
            "postgresql://me:***@db/x");
  EXPECT_EQ(parse_storage("postgres://db/x?password=secret&port=1").url(),
            "postgresql://db/x?password=***&port=1");
  EXPECT_EQ(parse_storage("postgresql://me@db:5432/x").name(), "postgresql://me@db:5432/x");
  for (const char* url : {"postgresql://me:s@ecret@db/x", "postgresql://me:s/ecret@db/x",
                          "postgresql:/me:secret@db/x", "host=db password=secret"}) {
    EXPECT_THAT(error_from([&] { parse_storage(url); }),
                testing::AllOf(HasSubstr("--storage"), testing::Not(HasSubstr("ecret"))));
  }
  EXPECT_EQ(hide_passwords("scp a:b me@host:/x"), "scp a:b me@host:/x");
}

TEST(Identity, TheDefaultNameNeverChangesBetweenReleases) {
  const StudyDefinition definition{.objectives = {{"loss"}},
                                   .command = {"python", "a/train.py", "x=int(1,2)"}};
  EXPECT_EQ(default_study_name(definition, "/home/a", 2), "train-ebe5d145");
}

}  // namespace
}  // namespace inspan
