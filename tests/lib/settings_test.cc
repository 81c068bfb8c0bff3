// What users write down: config files, spec files and labels.

#include "lib/base/text.h"
#include "lib/flags/command_line.h"
#include "lib/model/json.h"
#include "lib/model/labels.h"
#include "lib/model/recipes.h"
#include "lib/model/spec_file.h"
#include "tests/support/properties.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

class Settings : public testing::Test {
 protected:
  std::string folder;
  std::vector<std::string> labels;
  std::vector<Flag> flags = {{"--state-dir", "DIR", "", Into(folder)},
                             {"--label", "KEY=VALUE", "", Append(labels), false, true}};
};

TEST_F(Settings, ComeFromTomlWithDashesOrUnderscores) {
  EXPECT_OK(
      ApplyToml(flags, "\xEF\xBB\xBF# note\r\nstate_dir = 'a'\r\n[label]\r\nzone = 'b'\r\n", {}));
  EXPECT_EQ(folder, "a");
  EXPECT_THAT(labels, testing::ElementsAre("zone=b"));
}

TEST_F(Settings, NameAnUnknownKeyAndItsLine) {
  EXPECT_THAT(MessageOf(ApplyToml(flags, "\nstate-dri = 'a'", {})),
              HasSubstr("line 2: unknown key 'state-dri'"));
}

TEST_F(Settings, FromTheEnvironmentWinOverTheFile) {
  setenv("SETTINGS_STATE_DIR", "environment", 1);
  std::vector<std::string> given;
  EXPECT_OK(ApplyEnvironment(flags, "SETTINGS_", given));
  EXPECT_OK(ApplyToml(flags, "state-dir = 'file'", given));
  EXPECT_EQ(folder, "environment");
}

TEST_F(Settings, InADamagedFileAreRefusedByLine) {
  EXPECT_PROPERTY([&] {
    const absl::Status status =
        ApplyToml(flags, Mangled("state-dir = \"a\"\nlabel = [\"b=c\"]\n"), {});
    RC_ASSERT((status.ok() || MessageOf(status).starts_with("line ")));
  });
}

TEST(SpecFiles, TakeValuesAsFlagsSpellThem) {
  const v1::RunSpec spec = Must(ParseSpec(
      R"({"gpus": 0, "transfer": {"sizes": ["1KiB", 5], "memories": "write-combined"}})"));
  EXPECT_THAT(spec.gpus(), testing::ElementsAre("0"));
  EXPECT_THAT(spec.transfer().sizes(), testing::ElementsAre(1024, 5));
  EXPECT_EQ(spec.transfer().memories(0), v1::MEMORY_WRITE_COMBINED);
  EXPECT_THAT(ErrorOf(ParseSpec(R"({"transfer": {"size": 1}})")),
              HasSubstr("unknown field 'transfer.size'"));
}

TEST(SpecFiles, ReadBackAsTheyWerePrinted) {
  EXPECT_PROPERTY([](const std::vector<uint64_t>& sizes, const std::string& note) {
    v1::RunSpec spec = Recipes()[Below(Recipes().size())].make();
    if (spec.has_transfer())
      spec.mutable_transfer()->mutable_sizes()->Add(sizes.begin(), sizes.end());
    (*spec.mutable_labels())["note"] = CleanUtf8(note);
    const std::string printed = ToJson(spec, JsonLayout::kIndented);
    RC_ASSERT(ToJson(Must(ParseSpec(printed)), JsonLayout::kIndented) == printed);
    const absl::Status damaged = ParseSpec(Mangled(printed)).status();
    RC_ASSERT((damaged.ok() || absl::IsInvalidArgument(damaged)));
  });
}

TEST(Recipes, GiveWayToTheUsersFields) {
  const v1::RunSpec spec = Must(
      ExpandRecipe(Must(ParseSpec(R"({"recipe": "matmul-overlap", "overlap": {"sizes": [64]}})"))));
  EXPECT_THAT(spec.overlap().sizes(), testing::ElementsAre(64));
  EXPECT_EQ(spec.overlap().jobs(), 10U);
}

TEST(Labels, KeepAnyValueAsValidText) {
  EXPECT_PROPERTY([](const std::string& value) {
    Labels labels;
    RC_PRE(AddLabel("key=" + value, labels).ok());
    RC_ASSERT(labels.at("key") == CleanUtf8(Trim(value)));
  });
}

}  // namespace
}  // namespace gpuferry
