// When a node is unfit and when it is fit again, from scripted checks.
#include "server/daemon/health/health.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/health_summary.h"
#include "lib/model/names.h"
#include "tests/support/simulated.h"

namespace gpuferry {
namespace {

constexpr int64_t kCheckTime = 1'000'000;

v1::CheckRecord Record(v1::Verdict verdict, v1::Cause cause = v1::CAUSE_UNSPECIFIED) {
  v1::CheckRecord check;
  SetVerdict(verdict, cause, check);
  check.mutable_environment()->add_devices();
  check.mutable_environment()->set_driver_version("580.65");
  check.mutable_time()->set_seconds(kCheckTime);
  check.set_h2d_bytes_per_second(1e9);
  check.set_d2h_bytes_per_second(1e9);
  return check;
}

v1::CheckRecord RecordNamed(const std::string& name) {
  if (name == "pass") return Record(v1::VERDICT_PASS);
  if (name == "warn") return Record(v1::VERDICT_WARN, v1::CAUSE_THROTTLING);
  if (name == "unjudged") return Record(v1::VERDICT_WARN, v1::CAUSE_LINK_UNKNOWN);
  if (name == "hidden-path") return Record(v1::VERDICT_WARN, v1::CAUSE_PATH_HIDDEN);
  if (name == "wrong") return Record(v1::VERDICT_FAIL, v1::CAUSE_WRONG_DATA);
  if (name == "misplaced") return Record(v1::VERDICT_FAIL, v1::CAUSE_WRONG_NUMA_NODE);
  v1::CheckRecord check = Record(v1::VERDICT_FAIL, v1::CAUSE_LINK_TRAINED_DOWN);
  if (name == "busy") {
    SetVerdict(v1::VERDICT_WARN, v1::CAUSE_HOST_MEMORY_BUSY, check);
    check.set_beside_other_work(true);
  } else if (name == "lost" || name == "no-driver" || name == "removed") {
    SetVerdict(name == "removed" ? v1::VERDICT_WARN : v1::VERDICT_FAIL, v1::CAUSE_GPU_MISSING,
               check);
    check.clear_h2d_bytes_per_second();
    if (name == "no-driver") check.mutable_environment()->clear_driver_version();
  } else if (name == "fail-after-warnings") {
    check.mutable_bad_since_time()->set_seconds(1);
  }
  return check;
}

// Oldest first.
v1::GpuHealth After(const std::string& story, uint32_t index = 0) {
  std::vector<v1::CheckRecord> checks;
  for (const std::string& name : Split(story, ' '))
    checks.insert(checks.begin(), RecordNamed(name));
  v1::Device gpu;
  gpu.set_index(index);
  gpu.set_uuid("GPU-1");
  return JudgeGpu(gpu, checks);
}

TEST(GpuHealth, FollowsThePolicy) {
  const std::vector<std::pair<std::string, std::string>> stories = {
      {"pass", "fit"},
      {"pass warn warn", "fit"},
      {"pass busy", "fit"},
      {"busy", "unknown"},
      {"unjudged", "unknown"},
      {"pass fail", "suspect"},
      {"pass warn fail", "suspect"},
      {"pass fail busy", "suspect"},
      {"fail pass fail", "suspect"},
      {"fail warn fail", "suspect"},
      {"fail warn", "fit"},
      {"fail fail", "unfit"},
      {"fail busy fail", "unfit"},
      {"pass wrong", "unfit"},
      {"lost lost", "unfit"},
      {"fail-after-warnings", "suspect"},
      {"wrong hidden-path", "fit"},
      {"fail fail warn", "unfit"},
      {"fail fail busy unjudged", "unfit"},
      {"lost lost removed", "unfit"},
      {"fail fail pass", "fit"},
      {"wrong pass", "fit"},
      {"pass misplaced misplaced", "unknown"},
      {"pass no-driver no-driver", "unknown"},
      {"pass removed removed", "unknown"},
  };
  for (const auto& [story, expected] : stories) {
    const v1::GpuHealth health = After(story);
    EXPECT_EQ(health.suspect() ? "suspect" : NameOf(health.fitness()), expected) << story;
  }
}

class NodeHealth : public testing::Test {
 protected:
  v1::Health Of(const std::string& first, const std::string& second, int64_t age = 0) const {
    return JudgeNode(host, std::vector{After(first), After(second, 1)},
                     {absl::FromUnixSeconds(kCheckTime + age), 3600, history});
  }

  worker::v1::Inventory host = InventoryOf("v100,gpus=2");
  v1::HistoryState history = v1::HISTORY_STATE_OK;
};

TEST_F(NodeHealth, IsFitOnlyIfEveryGpuIsAndNamesTheWorstCause) {
  EXPECT_EQ(Of("pass", "pass").fitness(), v1::FITNESS_FIT);
  EXPECT_EQ(Of("pass", "warn").fitness(), v1::FITNESS_FIT);
  EXPECT_EQ(Of("pass", "warn").cause(), v1::CAUSE_THROTTLING);
  EXPECT_EQ(Of("pass", "busy").fitness(), v1::FITNESS_UNKNOWN);
  EXPECT_EQ(Of("fail", "fail fail").fitness(), v1::FITNESS_UNFIT);
  EXPECT_EQ(Of("fail fail", "wrong").cause(), v1::CAUSE_WRONG_DATA);
  EXPECT_THAT(Of("fail fail", "wrong").summary(), testing::ContainsRegex("GPU 1.*other"));
}

TEST_F(NodeHealth, APassExpiresAndAFaultDoesNot) {
  EXPECT_EQ(Of("pass", "pass", 3600).fitness(), v1::FITNESS_FIT);
  for (const int64_t age : {3601, -3600}) {
    EXPECT_EQ(Of("pass", "pass", age).fitness(), v1::FITNESS_UNKNOWN);
    EXPECT_EQ(Of("pass", "wrong", age).fitness(), v1::FITNESS_UNFIT);
  }
}

TEST_F(NodeHealth, OurOwnTroubleNeitherMakesNorEndsAFault) {
  EXPECT_EQ(JudgeNode(host, absl::DataLossError("torn"), {}).fitness(), v1::FITNESS_UNKNOWN);
  for (const v1::HistoryState state : {v1::HISTORY_STATE_UNWRITABLE, v1::HISTORY_STATE_DAMAGED}) {
    history = state;
    EXPECT_EQ(Of("pass", "pass").fitness(), v1::FITNESS_UNKNOWN);
    EXPECT_EQ(Of("pass", "wrong").fitness(), v1::FITNESS_UNFIT);
  }
  history = v1::HISTORY_STATE_INCOMPLETE;
  EXPECT_EQ(Of("pass", "pass").fitness(), v1::FITNESS_FIT);
  SetProblem(Failure(v1::ERROR_REASON_CUDA_UNUSABLE, "no driver"), host);
  EXPECT_EQ(Of("pass", "pass").fitness(), v1::FITNESS_UNKNOWN);
}

TEST(HealthSummary, IsOneShortLineOfUtf8) {
  EXPECT_TRUE(rc::check([](const std::string& text, uint8_t wide_letters) {
    std::string why;
    for (int i = 0; i < wide_letters % 40; ++i) why += "語";
    const std::string line = HealthSummary(v1::FITNESS_UNKNOWN, true, why + text, "look");
    RC_ASSERT(line.size() < size_t{80});
    RC_ASSERT(line == CleanUtf8(line));
    RC_ASSERT(line.find('\n') == std::string::npos);
  }));
}

}  // namespace
}  // namespace gpuferry
