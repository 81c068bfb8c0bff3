#include "lib/model/checks.h"
#include "server/experiments/check/verdict.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The host as a check of all its usable GPUs starts.
v1::Environment HostOf(const std::string& simulation) {
  v1::Environment host = InventoryOf(simulation).environment();
  const auto listed = host.devices();
  host.clear_devices();
  for (const v1::Device& gpu : listed)
    *(gpu.has_problem() ? host.add_other_devices() : host.add_devices()) = gpu;
  return host;
}

// Each finding's GPU, verdict and code.
std::vector<std::string> Census(v1::Environment& now, const EarlierHosts& earlier = {},
                                const std::string& spec = "{}") {
  std::vector<std::string> lines;
  for (const v1::Finding& finding : TakeCensus(SpecOf("{'check': " + spec + "}"), earlier, now))
    lines.push_back(
        fmt::format("{} {} {}", finding.gpu(), NameOf(finding.verdict()), finding.code()));
  return lines;
}

std::vector<std::string> Census(const std::string& simulation, const EarlierHosts& earlier = {},
                                const std::string& spec = "{}") {
  v1::Environment now = HostOf(simulation);
  return Census(now, earlier, spec);
}

TEST(Census, FewerThanTheBusTheBaselineOrTheUserExpectsFails) {
  EXPECT_THAT(Census("v100,gpus=4,unlisted=1"), ElementsAre("3 fail gpu_lost"));
  EXPECT_THAT(Census("v100,gpus=4,lost=1"), ElementsAre("1 fail gpu_lost"));
  EXPECT_THAT(Census("v100,gpus=3", {.baseline = HostOf("v100,gpus=4")}),
              ElementsAre("3 fail gpu_missing"));
  EXPECT_THAT(Census("v100,gpus=2", {}, "{'expect_gpus': 4}"),
              ElementsAre("2 fail gpu_missing", "3 fail gpu_missing"));
  EXPECT_THAT(Census("v100,gpus=4", {}, "{'expect_gpus': 4}"), IsEmpty());
}

TEST(Census, OneLossIsSaidOnceAndThePastNamesTheCard) {
  const v1::Environment whole = HostOf("v100,gpus=4");
  for (const char* loss : {"v100,gpus=4,unlisted=1", "v100,gpus=4,lost=1"}) {
    v1::Environment now = HostOf(loss);
    EXPECT_EQ(Census(now, {whole, whole}, "{'expect_gpus': 4}").size(), 1U);
    EXPECT_EQ(now.other_devices(0).uuid(), whole.devices(1).uuid());
  }
}

TEST(Census, AMissingGpuNeverTakesTheNumberOfOneThatIsThere) {
  const v1::Environment whole = HostOf("v100,gpus=4");
  v1::Environment now = HostOf("v100,gpus=4,hidden=1");
  now.clear_other_devices();
  EXPECT_THAT(Census(now, {.baseline = whole}), ElementsAre("3 fail gpu_missing"));
  EXPECT_EQ(now.other_devices(0).uuid(), whole.devices(1).uuid());
}

TEST(Census, FewerThanLastTimeWarnsUntilABaselineAcceptsIt) {
  v1::Environment second = HostOf("v100,gpus=3");
  EXPECT_THAT(Census(second, {.last = HostOf("v100,gpus=4")}), ElementsAre("3 warn gpu_missing"));
  EXPECT_THAT(Census("v100,gpus=3", {.last = second}), ElementsAre("3 warn gpu_missing"));
  EXPECT_THAT(Census("v100,gpus=3", {.last = second}, "{'expect_gpus': 4}"),
              ElementsAre("3 fail gpu_missing"));
  EXPECT_THAT(Census("v100,gpus=3", {second, second}), IsEmpty());
  EXPECT_THAT(Census("v100,gpus=4", {.last = second}), IsEmpty());

  // It accepts that loss, and not a later one.
  v1::Environment again = HostOf("v100,gpus=3");
  EXPECT_THAT(Census(again, {second, HostOf("v100,gpus=4")}), ElementsAre("3 warn gpu_missing"));
  EXPECT_THAT(Census("v100,gpus=3", {second, again}), ElementsAre("3 warn gpu_missing"));
}

TEST(Census, ADriverThatRenamesTheCardsHidesNoLoss) {
  v1::Environment before = HostOf("v100,gpus=2");
  for (v1::Device& gpu : *before.mutable_devices()) gpu.set_name("V100-SXM2");
  EXPECT_THAT(Census("v100", {.baseline = before}), ElementsAre("1 fail gpu_missing"));
}

TEST(Census, AHiddenGpuAReplacedCardAndAnotherKindOfMachineAreNoLoss) {
  const v1::Environment whole = HostOf("v100,gpus=4");
  EXPECT_THAT(Census("v100,gpus=4,hidden=2", {whole, whole}, "{'expect_gpus': 4}"), IsEmpty());
  EXPECT_THAT(Census("v100,gpus=4,seed=2", {whole, whole}), IsEmpty());
  EXPECT_THAT(Census("h100", {whole, whole}), IsEmpty());
  EXPECT_THAT(Census("v100,gpus=3,seed=2", {whole, whole}), ElementsAre("3 fail gpu_missing"));
}

}  // namespace
}  // namespace gpuferry
