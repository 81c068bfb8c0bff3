#include "common/model/checks.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

// "pass", or the verdict and its cause.
std::string Verdict(const v1::Run& run, uint32_t gpu = 0) {
  const v1::Finding finding = FindingOf(run, "verdict", gpu);
  return finding.subject().at("verdict") +
         (finding.subject().count("cause") > 0 ? " " + finding.subject().at("cause") : "");
}

v1::Run Check(const std::string& machine,
              const std::optional<v1::CheckRecord>& past = std::nullopt) {
  return Simulate(machine, "{'check': {}}", past);
}

TEST(Verdict, PublishedHealthyFiguresPass) {
  // The link's generation and width, and GB/s to the GPU.
  const std::vector<std::tuple<int, int, double>> healthy = {
      {3, 16, 9},  {3, 16, 10.5}, {3, 16, 11.3}, {3, 16, 13.2}, {3, 8, 6.3},
      {3, 8, 6.6}, {4, 16, 25},   {5, 16, 42},   {5, 16, 57},   {3, 16, 65}};
  for (const auto& [generation, width, rate] : healthy) {
    const std::string model =
        generation == 3 ? "v100" : fmt::format("h100,generation={}", generation);
    const double usual = (generation == 3 ? 12.4 : 55.0 / (6 - generation)) * width / 16;
    const v1::Run run =
        Check(fmt::format("{},width={},scale={},slot={}", model, width, rate / usual, generation));
    EXPECT_NEAR(FindingOf(run, "verdict").values().at("h2d_bytes_per_second"), rate * 1e9,
                rate * 1e7);
    EXPECT_EQ(Verdict(run), "pass") << rate;
  }
}

TEST(Verdict, PublishedSickFiguresFail) {
  const v1::Run four = Check("h100,gpus=4,scale=1.036,slow=2,slow-scale=0.249");
  EXPECT_EQ(Verdict(four, 2), "fail slower-than-siblings");
  EXPECT_EQ(Verdict(four, 3), "pass");
  EXPECT_EQ(Verdict(Check("v100,numa=2,misplaced=1")), "fail wrong-numa-node");
}

TEST(Verdict, NamesTheLikelyCauseOrSaysThatItIsUnknown) {
  EXPECT_EQ(Verdict(Check("v100,width=4")), "warn link-trained-down");
  EXPECT_EQ(Verdict(Check("h100,generation=3")), "warn link-trained-down");
  EXPECT_EQ(Verdict(Check("v100,scale=0.4,replays=9")), "fail pcie-replays");
  EXPECT_EQ(Verdict(Check("v100,scale=0.6,throttled=1")), "warn throttling");
  EXPECT_EQ(Verdict(Check("v100,scale=0.4")), "fail unknown");
  EXPECT_EQ(Verdict(Check("v100,nvml=0")), "warn link-unknown");
  EXPECT_EQ(Verdict(Simulate("v100,scale=0.4,busy=0", "{'check': {}, 'when_busy': 'run'}")),
            "warn other-process");
}

TEST(Verdict, EightLanesAreAFaultOnlyIfThereOnceWereSixteen) {
  const v1::CheckRecord past = CheckRecordsOf(Check("v100")).at(0);
  EXPECT_EQ(Verdict(Check("v100,width=8")), "pass");
  EXPECT_EQ(Verdict(Check("v100,width=8", past)), "fail link-trained-down");
}

TEST(Verdict, ASteadyLossAgainstThePastCountsAndANoisyHostDoesNot) {
  const v1::CheckRecord past = CheckRecordsOf(Check("v100")).at(0);
  EXPECT_EQ(Verdict(Check("v100,scale=0.82", past)), "warn slower-than-baseline");
  EXPECT_EQ(Verdict(Check("v100,scale=0.82,noise=0.08", past)), "pass");
}

TEST(Verdict, TheUsersFloorsReplaceTheRangeAndMakeTheCheckNonStandard) {
  const v1::Run strict = Simulate("v100", "{'check': {'min_h2d_bytes_per_second': 13e9}}");
  EXPECT_EQ(Verdict(strict), "fail unknown");
  EXPECT_FALSE(strict.spec().check().standard());
  EXPECT_EQ(Verdict(Simulate(
                "v100,scale=0.4",
                "{'check': {'min_h2d_bytes_per_second': 1e9, 'min_d2h_bytes_per_second': 1e9}}")),
            "pass");
}

}  // namespace
}  // namespace gpuferry
