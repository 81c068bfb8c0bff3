#include "server/daemon/store/rescue.h"

#include <filesystem>

#include "lib/base/output_file.h"
#include "lib/model/run.h"
#include "server/daemon/store/store.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;
using testing::Not;

constexpr size_t kPage = 4096;

class Rescue : public testing::Test {
 protected:
  // Its finding spans several overflow pages.
  void Add(const std::string& id) {
    v1::Event event;
    event.set_run_id(id);
    *event.mutable_queued()->mutable_spec() = SpecOf("{'transfer': {}, 'labels': {'a': 'b'}}");
    ASSERT_OK(store->Create(event, "request " + id));
    event.mutable_finding()->set_message(id + std::string(3 * kPage, 'x'));
    ASSERT_OK(store->Append(id, event));
    *event.mutable_ended() = EndedBy(v1::RUN_STATE_SUCCEEDED, absl::OkStatus());
    ASSERT_OK(store->Append(id, event));
  }

  void Overwrite(const std::string& file, size_t offset, const std::string& bytes) {
    ASSERT_OK(WriteFile(file, Must(ReadFile(file)).replace(offset, bytes.size(), bytes)));
  }

  // Each run's id, and its state if that is not success.
  std::vector<std::string> Reopened() {
    store = Must(Store::Open(path));
    std::vector<std::string> runs;
    const v1::ListRunsResponse list = Must(store->List({}));
    for (const v1::Run& run : list.runs())
      runs.push_back(run.id() + (run.state() == v1::RUN_STATE_SUCCEEDED ? "" : " failed"));
    return runs;
  }

  // Leaves the files as a kill would, with the latest runs only in the log.
  void Kill() {
    const ScratchFolder copy;
    std::filesystem::copy(folder.path(), copy.path());
    store.reset();
    std::filesystem::copy(copy.path(), folder.path(),
                          std::filesystem::copy_options::recursive |
                              std::filesystem::copy_options::overwrite_existing);
  }

  ScratchFolder folder;
  std::string path = folder.path() + "/history.db";
  std::unique_ptr<Store> store = Must(Store::Open(path));
};

TEST_F(Rescue, AWholeHistoryIsLeftAlone) {
  Add("a");
  store.reset();
  EXPECT_THAT(Must(RescueHistory(path)), HasSubstr("is whole"));
  EXPECT_THAT(Reopened(), ElementsAre("a"));
  EXPECT_EQ(store->status().state(), v1::HISTORY_STATE_OK);
}

TEST_F(Rescue, OneChangedByteIsFoundAndFailsOnlyItsRun) {
  for (const char* id : {"first", "second"}) Add(id);
  store.reset();
  Overwrite(path, Must(ReadFile(path)).find("secondxxx") + 9, "y");
  const std::string damaged = Must(ReadFile(path));
  EXPECT_THAT(ErrorOf(Store::Open(path)), HasSubstr("gpuferryd --rescue"));
  EXPECT_THAT(Must(RescueHistory(path)), HasSubstr("marked as failed: second\n"));
  EXPECT_EQ(Must(ReadFile(folder.path() + "/damaged-1/history.db")), damaged);
  EXPECT_THAT(Reopened(), ElementsAre("second failed", "first"));
  EXPECT_EQ(Must(store->Summary("second")).error().fault(), v1::FAULT_GPUFERRY);
  EXPECT_EQ(Must(store->FindRequest("request first")), "first");

  EXPECT_EQ(store->status().state(), v1::HISTORY_STATE_INCOMPLETE);
  std::filesystem::remove(path + "-loss");
  EXPECT_FALSE(Must(store->Prune(100, {})));
  EXPECT_EQ(store->status().state(), v1::HISTORY_STATE_OK);
}

TEST_F(Rescue, RunsInTheLogAreKeptAndDeletedOnesStayDeleted) {
  for (const char* id : {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"}) Add(id);
  store.reset();
  Reopened();
  while (Must(store->Prune(2, {}))) {
  }
  Add("m");
  ASSERT_OK(store->SetBaseline("k", true));
  Kill();
  const std::string log = Must(ReadFile(path + "-wal"));
  Overwrite(path, 0, std::string(kPage, '\0'));
  // The overflow pages of every run but the one in the log.
  for (size_t at = 0;
       (at = Must(ReadFile(path)).find(std::string(kPage - 4, 'x'))) != std::string::npos;)
    Overwrite(path, at, "y");
  EXPECT_EQ(ReasonOf(Store::Open(path).status()), v1::ERROR_REASON_HISTORY_DAMAGED);
  EXPECT_EQ(Must(ReadFile(path + "-wal")), log);
  EXPECT_THAT(Must(RescueHistory(path)), Not(HasSubstr("Lost")));
  EXPECT_THAT(Reopened(), ElementsAre("m", "l failed", "k failed"));
  EXPECT_TRUE(Must(store->Summary("k")).baseline());
}

TEST_F(Rescue, ADamagedLogIsRefusedAndRescued) {
  Add("a");
  store.reset();
  Reopened();
  for (const char* id : {"b", "c"}) Add(id);
  Kill();
  Overwrite(path + "-wal", 0, std::string(32, '\0'));
  EXPECT_THAT(ErrorOf(Store::Open(path)), HasSubstr("log lacks the latest changes"));
  Must(RescueHistory(path));
  EXPECT_THAT(Reopened(), ElementsAre("c", "b", "a"));
}

TEST_F(Rescue, ABaselineThatWentWithTheLogIsReported) {
  Add("a");
  store.reset();
  Reopened();
  ASSERT_OK(store->SetBaseline("a", true));
  Kill();
  std::filesystem::remove(path + "-wal");
  EXPECT_THAT(Reopened(), ElementsAre("a"));
  EXPECT_THAT(store->status().message(), HasSubstr("lacks its last 1 change"));
}

TEST_F(Rescue, ADamagedHeaderOrSchemaCostsNothingAndRevivesNoDeletedRun) {
  for (const char* id : {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"}) Add(id);
  while (Must(store->Prune(1, {}))) {
  }
  for (int harm = 0; harm < 4; ++harm) {
    store.reset();
    const std::array<std::pair<size_t, std::string>, 4> harms = {
        {{0, std::string(kPage, '\0')},
         {Must(ReadFile(path)).find("verdict"), "w"},
         {47, "\t"},
         {63, std::string(1, '\0')}}};
    Overwrite(path, harms.at(harm).first, harms.at(harm).second);
    EXPECT_EQ(ReasonOf(Store::Open(path).status()), v1::ERROR_REASON_HISTORY_DAMAGED) << harm;
    EXPECT_THAT(Must(RescueHistory(path)), HasSubstr("Nothing was lost"));
    EXPECT_THAT(Reopened(), ElementsAre("l"));
    EXPECT_EQ(store->status().state(), v1::HISTORY_STATE_OK);
  }
}

TEST_F(Rescue, RunsThatWereCutOffAreCounted) {
  for (const char* id : {"a", "b", "c"}) Add(id);
  store.reset();
  std::filesystem::resize_file(path, kPage);
  EXPECT_THAT(Must(RescueHistory(path)), HasSubstr("and lost 3"));
}

TEST_F(Rescue, AFileThatIsDeletedWhileOpenIsReported) {
  std::filesystem::remove(path);
  Must(store->Prune(100, {}));
  EXPECT_THAT(store->status().message(), HasSubstr("new runs are not being kept"));
}

TEST(Record, WithoutAChecksumItParsesOnlyAsAnOldOneAndNotWithAZeroedTail) {
  v1::Event event;
  event.mutable_finding()->set_message(std::string(kPage, 'x'));
  std::string old = event.SerializeAsString();
  v1::Event read;
  EXPECT_FALSE(ParseRecord(old, read));
  EXPECT_TRUE(ParseOldRecord(old, read));
  EXPECT_FALSE(ParseOldRecord(old.replace(old.size() - 1000, 1000, 1000, '\0'), read));
}

}  // namespace
}  // namespace gpuferry
