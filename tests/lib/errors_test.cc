// The types that errors, verdicts and experiments travel as.

#include "lib/model/errors.h"

#include "gpuferry/stored/v1/format1.pb.h"
#include "lib/model/json.h"
#include "lib/model/run.h"
#include "lib/model/upgrade.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

TEST(Errors, KeepTheirHintAndReasonThroughContextAndTheWire) {
  const absl::Status error =
      WithReason(WithHint(absl::DataLossError("wrong"), "reseat"), v1::ERROR_REASON_WRONG_DATA);
  const absl::Status outer =
      WithHint(WithReason(WithContext("GPU 1", error), v1::ERROR_REASON_INTERNAL), "other");
  const v1::ErrorDetail detail = ToDetail(outer);
  EXPECT_EQ(detail.message(), "GPU 1: wrong");
  EXPECT_EQ(detail.hint(), "reseat");
  EXPECT_EQ(detail.reason(), v1::ERROR_REASON_WRONG_DATA);
  EXPECT_EQ(detail.fault(), v1::FAULT_GPU);
  EXPECT_EQ(FromDetail(outer.code(), detail), outer);
  EXPECT_EQ(HintOf(AsBadInput(outer)), "reseat");
  EXPECT_OK(WithHint(WithReason(AsBadInput(absl::OkStatus()), v1::ERROR_REASON_TIMEOUT), "x"));
}

TEST(Errors, AMessageCannotForgeAHint) {
  v1::Device device;
  SetProblem(BadInput("{}", "text\nhint: forged"), device);
  EXPECT_EQ(HintOf(ProblemOf(device)), "");
}

TEST(Errors, WithoutAReasonAreNeverTheGpusFault) {
  for (int code = 1; code <= static_cast<int>(absl::StatusCode::kUnauthenticated); ++code)
    EXPECT_NE(ToDetail({static_cast<absl::StatusCode>(code), ""}).fault(), v1::FAULT_GPU) << code;
}

TEST(Errors, AreAlsoTextThatCanBeReadBack) {
  const absl::Status error = WithHint(absl::FailedPreconditionError("no code"), "rebuild");
  v1::Device device;
  SetProblem(error, device);
  EXPECT_EQ(device.problem(), "no code\nhint: rebuild");
  EXPECT_EQ(ParseErrorText(error.code(), device.problem()), error);
}

TEST(Upgrade, GivesAnOldRunItsTypedFields) {
  v1::Run run;
  ASSERT_OK(FromJson(R"({"findings": [
      {"code": "verdict", "subject": {"verdict": "fail", "cause": "link-trained-down"}},
      {"code": "gpu_busy"}, {"code": "gpu_lost"},
      {"code": "gpu_loses", "subject": {"cause": "unknown"}}]})",
                     UnknownFields::kRefuse, run));
  Upgrade(run);
  EXPECT_EQ(run.findings(0).verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(run.findings(0).likely_cause(), v1::CAUSE_LINK_TRAINED_DOWN);
  EXPECT_EQ(run.findings(1).skip_reason(), v1::ERROR_REASON_GPU_BUSY);
  EXPECT_EQ(run.findings(2).skip_reason(), v1::ERROR_REASON_GPU_LOST);
  EXPECT_FALSE(run.findings(3).has_likely_cause());

  stored::v1::Format1Check old;
  old.set_cause("other-process");
  v1::CheckRecord record;
  ASSERT_TRUE(record.ParseFromString(old.SerializeAsString()));
  Upgrade(record);
  EXPECT_EQ(record.likely_cause(), v1::CAUSE_OTHER_PROCESS);
}

TEST(Experiments, EachHasAFieldOfItsNameInTheSpec) {
  const auto& names = *v1::Experiment_descriptor();
  ASSERT_EQ(v1::RunSpec::descriptor()->FindOneofByName("experiment")->field_count(),
            names.value_count() - 1);
  v1::RunSpec spec;
  EXPECT_EQ(ExperimentOf(spec), v1::EXPERIMENT_UNSPECIFIED);
  for (int i = 1; i < names.value_count(); ++i) {
    const auto experiment = static_cast<v1::Experiment>(names.value(i)->number());
    MutableExperimentSpec(experiment, spec);
    EXPECT_EQ(ExperimentOf(spec), experiment);
  }
}

}  // namespace
}  // namespace gpuferry
