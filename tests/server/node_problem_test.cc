#include "server/daemon/metrics/node_problem.h"

#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

class NodeProblems : public testing::Test {
 protected:
  void Checked(v1::Verdict verdict, v1::Cause cause = v1::CAUSE_UNSPECIFIED) {
    const v1::Device& gpu = host.environment().devices(static_cast<int>(checks.size()));
    v1::CheckRecord& check = checks.emplace_back();
    *check.mutable_environment()->add_devices() = gpu;
    check.mutable_time()->set_seconds(1000);
    SetVerdict(verdict, cause, check);
  }
  std::optional<NodeProblem> Problem() const { return ProblemOfNode(host, checks); }

  worker::v1::Inventory host = InventoryOf("v100,gpus=3");
  std::vector<v1::CheckRecord> checks;
};

TEST_F(NodeProblems, NameEachCauseWorstFirstAndTheEarliestStart) {
  Checked(v1::VERDICT_WARN, v1::CAUSE_THROTTLING);
  checks.back().mutable_bad_since_time()->set_seconds(500);
  Checked(v1::VERDICT_WARN, v1::CAUSE_HOST_MEMORY_BUSY);
  Checked(v1::VERDICT_FAIL, v1::CAUSE_WRONG_DATA);
  const NodeProblem problem = Problem().value();
  EXPECT_TRUE(problem.needs_action);
  EXPECT_EQ(problem.words, "wrong data; throttling");
  EXPECT_EQ(problem.cause, v1::CAUSE_WRONG_DATA);
  EXPECT_THAT(problem.gpus, ElementsAre(0, 2));
  EXPECT_EQ(problem.since_unix_seconds, 500);
}

TEST_F(NodeProblems, AreAbsentOnlyIfEveryVisibleGpuPassed) {
  Checked(v1::VERDICT_PASS);
  Checked(v1::VERDICT_PASS);
  EXPECT_EQ(Problem().value().words, "never checked");
  EXPECT_THAT(Problem().value().gpus, ElementsAre(2));
  v1::Device& last = *host.mutable_environment()->mutable_devices(2);
  SetProblem(Failure(v1::ERROR_REASON_GPU_HIDDEN, "hidden"), last);
  EXPECT_FALSE(Problem().has_value());

  Checked(v1::VERDICT_PASS);
  SetProblem(Failure(v1::ERROR_REASON_GPU_LOST, "lost since its check"), last);
  EXPECT_EQ(Problem().value().words, "GPU cannot be used");
  host.mutable_environment()->clear_devices();
  EXPECT_EQ(Problem().value().words, "no usable GPU");
  EXPECT_FALSE(Problem().value().needs_action);
}

}  // namespace
}  // namespace gpuferry
