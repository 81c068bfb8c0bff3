#include "server/daemon/store/store.h"

#include "lib/base/files.h"
#include "lib/model/run.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

class StoreTest : public testing::Test {
 protected:
  void Add(const std::string& id, v1::RunState state, const std::string& spec = "{'check': {}}") {
    v1::Event event;
    event.set_run_id(id);
    *event.mutable_queued()->mutable_spec() = SpecOf(spec);
    ASSERT_OK(store->Create(event, ""));
    *event.mutable_ended() = EndedBy(state, absl::OkStatus());
    if (HasEnded(state)) {
      ASSERT_OK(store->Append(id, event));
    }
  }

  std::vector<std::string> Ids(v1::ListRunsRequest request = {}) {
    std::vector<std::string> ids;
    request.set_page_size(2);
    do {
      const v1::ListRunsResponse page = Must(store->List(request));
      for (const v1::Run& run : page.runs()) ids.push_back(run.id());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return ids;
  }

  ScratchFolder folder;
  std::string path = folder.path() + "/history.db";
  std::unique_ptr<Store> store = Must(Store::Open(path));
};

TEST_F(StoreTest, ListsPageAndFilter) {
  Add("a", v1::RUN_STATE_FAILED);
  Add("b", v1::RUN_STATE_SUCCEEDED,
      R"({'transfer': {}, 'labels': {'zone': 'x\u0027; DROP TABLE runs'}})");
  Add("c", v1::RUN_STATE_SUCCEEDED);
  EXPECT_THAT(Ids(), ElementsAre("c", "b", "a"));
  v1::ListRunsRequest request;
  request.set_state(v1::RUN_STATE_SUCCEEDED);
  EXPECT_THAT(Ids(request), ElementsAre("c", "b"));
  (*request.mutable_labels())["zone"] = "x'; DROP TABLE runs";
  EXPECT_THAT(Ids(request), ElementsAre("b"));
  request.set_experiment(v1::EXPERIMENT_CHECK);
  EXPECT_THAT(Ids(request), ElementsAre());
}

TEST_F(StoreTest, RetentionSparesBaselinesAndUnfinishedRuns) {
  Add("waiting", v1::RUN_STATE_QUEUED);
  for (const char* id : {"baseline", "old", "new"}) Add(id, v1::RUN_STATE_SUCCEEDED);
  ASSERT_OK(store->SetBaseline("baseline", true));
  EXPECT_TRUE(Must(store->Prune(3, {})));
  EXPECT_THAT(Ids(), ElementsAre("new", "baseline", "waiting"));
  EXPECT_TRUE(Must(store->Prune(100, {INT64_MAX, INT64_MAX})));
  EXPECT_THAT(Ids(), ElementsAre("baseline", "waiting"));
}

TEST_F(StoreTest, AnEndedRunTakesNoMoreEventsAndOnlyItCanBeDeleted) {
  Add("ended", v1::RUN_STATE_CANCELLED);
  Add("waiting", v1::RUN_STATE_QUEUED);
  EXPECT_THAT(MessageOf(store->Append("ended", {})), HasSubstr("has ended"));
  EXPECT_THAT(ErrorText(store->Delete("waiting")), HasSubstr("cancel it first"));
  EXPECT_OK(store->Delete("ended"));
  EXPECT_TRUE(absl::IsNotFound(store->Events("ended", 0, 1).status()));
}

TEST_F(StoreTest, ANewerOrForeignFileIsRefusedUntouched) {
  store.reset();
  for (const auto& [change, complaint] : {std::pair("user_version = 99", "newer gpuferry"),
                                          {"application_id = 1", "not a gpuferry history"}}) {
    ASSERT_OK(Must(Database::Open(path))->ExecuteScript(std::string("PRAGMA ") + change));
    const std::string before = Must(ReadFile(path));
    EXPECT_THAT(ErrorOf(Store::Open(path)), HasSubstr(complaint));
    EXPECT_EQ(Must(ReadFile(path)), before);
  }
}

}  // namespace
}  // namespace gpuferry
