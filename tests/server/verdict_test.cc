#include <ctime>
#include <set>

#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "tests/support/golden.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

// "pass", or the verdict and its cause.
std::string Verdict(const v1::Run& run, uint32_t gpu = 0) {
  const v1::Finding finding = FindingOf(run, "verdict", gpu);
  return NameOf(finding.verdict()) +
         (finding.has_likely_cause() ? " " + NameOf(finding.likely_cause()) : "");
}

v1::Run Check(const std::string& machine, const std::vector<v1::CheckRecord>& past = {}) {
  return Simulate(machine, "{'check': {}}", past);
}

std::vector<v1::CheckRecord> Past(const std::string& machine) {
  return CheckRecordsOf(Check(machine));
}

std::vector<v1::CheckRecord> Baseline(const std::string& machine) {
  std::vector<v1::CheckRecord> records = Past(machine);
  for (v1::CheckRecord& record : records) record.set_baseline(true);
  return records;
}

struct KnownMachine {
  std::string name;
  // Its links and settings, and its published GB/s each way.
  std::string description;
  double h2d;
  double d2h;
  std::string verdict;
};

// Scales the simulated link until the check measures the published figures.
v1::Run CheckAs(const KnownMachine& machine) {
  const v1::Finding unscaled = FindingOf(Check(machine.description), "verdict");
  return Check(fmt::format("{},h2d-scale={},d2h-scale={}", machine.description,
                           machine.h2d * 1e9 / unscaled.values().at("h2d_bytes_per_second"),
                           machine.d2h * 1e9 / unscaled.values().at("d2h_bytes_per_second")));
}

// The figures are from public bug reports, vendors' guides and our own H100s.
TEST(Verdict, KnownMachinesGetTheirVerdictAndCause) {
  // clang-format off
  const std::vector<KnownMachine> machines = {
      {"AWS p5", "h100,gpus=8,uplink=4x8,vm=1", 14.2, 14.2, "pass"},
      {"p5 on bare metal", "h100,gpus=8,uplink=4x8", 14.2, 14.2, "pass"},
      {"p5, bridges hidden", "h100,gpus=8,uplink=hidden", 14.2, 14.2, "warn path-hidden"},
      {"one H100 of four", "h100,gpus=4,slow=0,slow-scale=0.249", 14.2, 14.2, "fail slower-than-siblings"},
      {"the same in a VM", "h100,gpus=4,slow=0,slow-scale=0.249,uplink=hidden", 14.2, 14.2, "fail slower-than-siblings"},
      {"AWS p3dn", "v100,gpus=8,uplink=hidden", 11.2, 11.2, "pass"},
      {"AWS p3.2xlarge", "v100,uplink=hidden", 10, 10, "pass"},
      {"K80 at its slowest", "k80,uplink=hidden", 7.9, 10.8, "pass"},
      {"K80 at its fastest", "k80,uplink=hidden", 9, 9.8, "pass"},
      {"AWS g4dn", "t4,uplink=hidden", 6.3, 6.6, "pass"},
      {"DGX A100", "h100,gpus=8,switch=2,generation=4,slot=4", 25.7, 25.8, "pass"},
      {"8 H200", "h100,gpus=8,numa=2", 55.4, 55.1, "pass"},
      {"slow H100 VM", "h100,uplink=hidden", 41, 55, "pass"},
      {"fast H100 VM", "h100,uplink=hidden", 55, 48, "pass"},
      {"with busy memory", "h100,uplink=hidden,busy-memory=1", 40, 52, "pass"},
      {"confidential H200", "h100,uplink=hidden,confidential=1,numa=2", 5.3, 5.3, "pass"},
      {"GTX 1070, x16 ends", "v100,width=1", 0.78, 0.82, "fail link-trained-down"},
      {"GTX 1070, x1 port", "v100,width=1,port=1", 0.78, 0.82, "warn narrow-wiring"},
      {"H100 at generation 1", "h100,generation=1", 3.4, 3.4, "fail link-trained-down"},
      {"the same in a VM", "h100,generation=1,uplink=hidden", 3.4, 3.4, "fail link-trained-down"},
      {"P100, wrong node", "v100,numa=2,misplaced=1", 3.9, 2.6, "fail wrong-numa-node"},
      {"Quadro 6000", "v100,generation=2,slot=2,uplink=hidden", 5.9, 3.5, "warn one-direction-slow"},
      {"NVLink to the CPU", "v100", 65, 65, "pass"},
      {"the same, on one lane", "h100,width=1", 200, 180, "pass"},
  };
  // clang-format on
  std::vector<v1::Finding> findings;
  for (const KnownMachine& machine : machines) {
    const v1::Run run = CheckAs(machine);
    const v1::Finding finding = FindingOf(run, "verdict");
    EXPECT_NEAR(finding.values().at("h2d_bytes_per_second") / 1e9, machine.h2d, machine.h2d / 100);
    EXPECT_NEAR(finding.values().at("d2h_bytes_per_second") / 1e9, machine.d2h, machine.d2h / 100);
    EXPECT_EQ(Verdict(run), machine.verdict) << machine.name << ": " << finding.message();
    findings.push_back(finding);
  }
  ExpectGoldenWords(findings);
}

TEST(Verdict, SeverityFollowsTheLossAgainstTheWiring) {
  EXPECT_EQ(Verdict(Check("v100,width=4")), "fail link-trained-down");
  EXPECT_EQ(Verdict(Check("v100,width=4,port=4")), "pass");
  EXPECT_EQ(Verdict(Check("v100,width=8,port=16")), "fail link-trained-down");
  EXPECT_EQ(Verdict(Check("h100,generation=4")), "fail link-trained-down");
  EXPECT_EQ(Verdict(Check("h100,generation=4,uplink=4x8")), "warn link-trained-down");
  EXPECT_EQ(Verdict(Check("h100,uplink=4x2")), "warn narrow-wiring");
  EXPECT_EQ(Verdict(Check("h100,uplink=4x8,scale=0.3")), "fail unknown");
  EXPECT_EQ(Verdict(Check("h100,confidential=1,scale=0.2")), "fail unknown");
}

TEST(Verdict, AnUplinkBelowItsBestIsTheBoardIfOtherBranchesAreAlike) {
  const std::string board = "h100,gpus=4,switch=2,best-uplink=5x16,uplink=";
  EXPECT_EQ(Verdict(Check(board + "4x8")), "pass");
  EXPECT_EQ(Verdict(Simulate(board + "4x8,hidden=2", "{'check': {}, 'gpus': '0'}")), "pass");
  EXPECT_EQ(Verdict(Check(board + "4x8,gpus=2")), "warn link-trained-down");
  EXPECT_EQ(Verdict(Check(board + "4x8,gpus=2", Past(board + "5x16,gpus=2"))),
            "fail link-trained-down");
  EXPECT_EQ(Verdict(Check(board + "1x4")), "fail link-trained-down");
  EXPECT_EQ(Verdict(Check(board + "1x16,vm=1")), "warn link-trained-down");
  const std::string p5 = "h100,vm=1,best-uplink=4x8,uplink=";
  EXPECT_EQ(Verdict(Check(p5 + "4x4", Past(p5 + "4x8"))), "fail link-trained-down");
}

TEST(Verdict, AHiddenPathIsDecidedByThePastOrTheOperator) {
  const std::string p5 = "h100,uplink=hidden,scale=0.258";
  EXPECT_EQ(Verdict(Check(p5, Past("h100,uplink=hidden"))), "fail slower-than-baseline");
  EXPECT_EQ(Verdict(Check(p5, Past(p5))), "warn path-hidden");
  EXPECT_EQ(Verdict(Check(p5, Baseline(p5))), "pass");
  EXPECT_EQ(Verdict(Check("h100,uplink=hidden,scale=0.17")), "fail unknown");
  EXPECT_EQ(Verdict(Check("h100,uplink=hidden,generation=4")), "warn link-trained-down");
  EXPECT_EQ(Verdict(Check("h100,uplink=hidden,width=4")), "warn narrow-wiring");
}

TEST(Verdict, ABaselineAcceptsWhatAWorkingMachineCouldBe) {
  for (const char* machine :
       {"v100,scale=0.55", "v100,width=1,port=1", "v100,nvml=0", "t4,port=16"})
    EXPECT_EQ(Verdict(Check(machine, Baseline(machine))), "pass") << machine;
  EXPECT_EQ(Verdict(Check("v100,width=1", Baseline("v100,width=1"))), "fail link-trained-down");
  EXPECT_EQ(Verdict(Check("v100,scale=0.3", Baseline("v100,scale=0.3"))), "fail unknown");
}

TEST(Verdict, NamesTheLikelyCauseOrSaysThatItIsUnknown) {
  EXPECT_EQ(Verdict(Check("v100,scale=0.4,replays=9")), "fail pcie-replays");
  EXPECT_EQ(Verdict(Check("v100,scale=0.4,replays=1")), "fail unknown");
  EXPECT_EQ(Verdict(Check("v100,scale=0.6,throttled=1")), "warn throttling");
  EXPECT_EQ(Verdict(Check("v100,engine-scale=0.4")), "fail copy-engine-slow");
  EXPECT_EQ(Verdict(Check("v100,nvml=0")), "warn link-unknown");
  EXPECT_EQ(Verdict(Check("v100,nvml=0,uplink=3x16")), "pass");
}

TEST(Verdict, SettingsAreOnlySuspectsAndOnlyOfASlowGpu) {
  const v1::Run slow = Check("v100,scale=0.4,iommu=1,aspm=1");
  EXPECT_EQ(Verdict(slow), "fail unknown");
  ExpectGoldenWords({FindingOf(slow, "verdict")});
  EXPECT_THAT(FindingOf(Check("v100,iommu=1,aspm=1"), "verdict").message(),
              testing::Not(HasSubstr("IOMMU")));
}

TEST(Verdict, WarningSignsCountAtFullBandwidth) {
  for (const auto& [machine, code, cause] :
       {std::tuple("h100,throttled=1", "throttling", "throttling"),
        std::tuple("h100,replays=40", "pcie_replays", "pcie-replays"),
        std::tuple("h100,aer=40", "aer_errors", "aer-errors"),
        std::tuple("h100,h2d-scale=0.62", "one_direction_slow", "one-direction-slow"),
        std::tuple("t4,pageable=0.05", "pageable_slow", "pageable-slow"),
        std::tuple("h100,pageable=0.05", "pageable_slow", "pageable-slow")}) {
    const v1::Run run = Check(machine);
    EXPECT_EQ(FindingOf(run, code).severity(), v1::SEVERITY_WARNING);
    EXPECT_EQ(Verdict(run), std::string("warn ") + cause);
  }
  EXPECT_EQ(Verdict(Check("h100,replays=1,aer=1,old-replays=174,pageable=0.12")), "pass");
}

TEST(Verdict, ReplaysBetweenChecksCountByTheirRate) {
  std::vector<v1::CheckRecord> past = Past("h100,old-replays=150");
  past[0].mutable_time()->set_seconds(std::time(nullptr) - 3600);
  EXPECT_EQ(Verdict(Check("h100,old-replays=2000", past)), "warn pcie-replays");
  EXPECT_EQ(Verdict(Check("h100,old-replays=174", past)), "pass");
  EXPECT_EQ(Verdict(Check("h100,old-replays=0", past)), "pass");
  past[0].mutable_time()->set_seconds(std::time(nullptr) - int64_t{100} * 86400);
  EXPECT_EQ(Verdict(Check("h100,old-replays=2000", past)), "pass");
}

TEST(Verdict, OnlyASuspectIsMeasuredAgainAndForLonger) {
  const v1::Run run = Check("v100,gpus=3,slow=0");
  uint32_t first_samples = 0;
  int again = 0;
  for (const v1::Measurement& m : run.measurements()) {
    if (!IsHeadline(m)) continue;
    if (m.gpu() == 0 && !m.remeasured()) first_samples = m.samples();
    if (!m.remeasured()) continue;
    ++again;
    EXPECT_EQ(m.gpu(), 0U);
    EXPECT_GT(m.samples(), first_samples);
  }
  EXPECT_EQ(again, 2);
}

TEST(Verdict, BusyHostMemoryIsNamedAndTheGpuIsNotBlamed) {
  const std::vector<v1::CheckRecord> past = Past("h100,uplink=hidden");
  const v1::Run run = Check("h100,uplink=hidden,busy-memory=1", past);
  EXPECT_EQ(Verdict(run), "warn host-memory-busy");
  EXPECT_TRUE(Has(run, "host_memory_busy"));
  EXPECT_TRUE(Has(Check("h100,busy-memory=1"), "host_cpus_busy"));
  EXPECT_EQ(Verdict(Check("h100,uplink=hidden,busy-memory=1,scale=0.6", past)),
            "warn host-memory-busy");
  EXPECT_EQ(Verdict(Check("h100,busy-memory=1,h2d-scale=0.7")), "warn host-memory-busy");
  // It cannot excuse any loss.
  EXPECT_EQ(Verdict(Check("h100,uplink=hidden,busy-memory=1,scale=0.1", past)),
            "fail slower-than-baseline");
}

TEST(Verdict, FullSpeedBesideAnotherProcessPassesAndLessIsNoVerdict) {
  const std::string anyway = "{'check': {}, 'when_busy': 'run'}";
  const v1::Run idle = Simulate("v100,busy=0", anyway);
  EXPECT_EQ(Verdict(idle), "pass");
  EXPECT_EQ(FindingOf(idle, "disturbed").severity(), v1::SEVERITY_INFO);
  EXPECT_EQ(Verdict(Simulate("v100,scale=0.4,busy=0", anyway)), "warn other-process");
  EXPECT_EQ(Verdict(Simulate("v100,width=1,busy=0", anyway)), "fail link-trained-down");
  const v1::Run throttled = Simulate("v100,busy=0,busy-scale=0.3,throttled=1", anyway);
  EXPECT_EQ(Verdict(throttled), "warn throttling");
  EXPECT_FALSE(IsEvidence(CheckRecordsOf(throttled).at(0)));
}

TEST(Verdict, AJobOnTheSameSwitchIsNamedAndTheGpuIsNotBlamed) {
  const std::string host = "v100,gpus=2,switch=2";
  const v1::Run run =
      Simulate(host + ",busy=1,busy-scale=0.2", "{'check': {}, 'when_busy': 'skip'}", Past(host));
  EXPECT_EQ(Verdict(run), "warn shared-link-busy");
}

TEST(VerdictSlowTier, AJobThatStartsAtAnyMomentFailsNoGpu) {
  const std::string host = "v100,gpus=4,switch=2";
  const std::vector<v1::CheckRecord> past = Past(host);
  std::set<std::string> outcomes;
  for (int step = 0; step < 30; ++step) {
    const std::string job = fmt::format(",busy=3,busy-scale=0.2,busy-after={}", step * 0.08);
    const v1::Run run = Simulate(host + job, "{'check': {}, 'when_busy': 'skip'}", past);
    EXPECT_EQ(run.state(), v1::RUN_STATE_SUCCEEDED) << job;
    EXPECT_LT(run.verdict(), v1::VERDICT_FAIL) << job;
    EXPECT_EQ(Verdict(run, 0), "pass") << job;
    outcomes.insert(Verdict(run, 2) + ", " + (Has(run, "gpu_busy") ? "left out" : Verdict(run, 3)));
  }
  EXPECT_THAT(outcomes, testing::IsSupersetOf({"warn shared-link-busy, left out", "pass, left out",
                                               "pass, warn other-process", "pass, pass"}));
}

TEST(Verdict, OneGpusTroubleCostsTheOthersNothing) {
  const v1::Run corrupt = Check("v100,gpus=3,fault=corrupt,faulty=1");
  EXPECT_EQ(corrupt.error().reason(), v1::ERROR_REASON_WRONG_DATA);
  EXPECT_EQ(Verdict(corrupt, 1), "fail wrong-data");
  const v1::Run held =
      Simulate("v100,gpus=3,exclusive=1,busy=1", "{'check': {}, 'when_busy': 'run'}");
  EXPECT_EQ(held.state(), v1::RUN_STATE_SUCCEEDED);
  EXPECT_EQ(FindingOf(held, "gpu_busy", 1).skip_reason(), v1::ERROR_REASON_GPU_BUSY);
  for (const v1::Run& run : {corrupt, held}) {
    EXPECT_EQ(Verdict(run, 0), "pass");
    EXPECT_EQ(Verdict(run, 2), "pass");
  }
}

TEST(Verdict, EightLanesAreAFaultOnlyIfThereOnceWereSixteen) {
  EXPECT_EQ(Verdict(Check("v100,width=8")), "pass");
  EXPECT_EQ(Verdict(Check("v100,width=8", Past("v100"))), "fail link-trained-down");
}

TEST(Verdict, ASteadyLossAgainstThePastCountsAndANoisyHostDoesNot) {
  EXPECT_EQ(Verdict(Check("v100,scale=0.82", Past("v100"))), "warn slower-than-baseline");
  const v1::Run noisy = Check("v100,scale=0.82,noise=0.08", Past("v100"));
  EXPECT_EQ(Verdict(noisy), "pass");
  ExpectGoldenWords({FindingOf(noisy, "verdict")});
  EXPECT_EQ(Verdict(Check("h100,scale=0.56,noise=0.1")), "pass");
  EXPECT_EQ(Verdict(Check("h100,scale=0.56")), "warn unknown");
  EXPECT_EQ(Verdict(Check("h100,nvml=0,scale=0.1", Past("h100,nvml=0"))),
            "fail slower-than-baseline");
  EXPECT_EQ(Verdict(Check("h100,confidential=1", Past("h100"))), "pass");
}

TEST(Verdict, AUsersFloorIsAFurtherFindingAndChangesNoVerdict) {
  const std::string floor = "{'check': {'min_h2d_bytes_per_second': 13e9}, 'when_busy': 'run'}";
  const v1::Run strict = Simulate("v100", floor);
  EXPECT_EQ(Verdict(strict), "pass");
  EXPECT_EQ(FindingOf(strict, "under_floor").severity(), v1::SEVERITY_FAILURE);
  EXPECT_TRUE(strict.spec().check().standard());
  EXPECT_EQ(FindingOf(Simulate("v100,busy=0", floor), "under_floor").severity(),
            v1::SEVERITY_WARNING);
  const v1::Run lenient =
      Simulate("v100,scale=0.4", "{'check': {'min_h2d_bytes_per_second': 1e9}}");
  EXPECT_EQ(Verdict(lenient), "fail unknown");
  EXPECT_FALSE(Has(lenient, "under_floor"));
}

TEST(Verdict, ANeighbourThatCannotBeSeenMayBeBusy) {
  const std::string host = "v100,gpus=4,switch=2,hidden=0";
  const v1::Run run = Check(host + ",busy=0,busy-scale=0.5", Past(host));
  EXPECT_EQ(Verdict(run), "warn shared-link-busy");
  EXPECT_FALSE(IsEvidence(CheckRecordsOf(run).at(0)));
  // It excuses neither a GPU on another switch, nor a bad link.
  EXPECT_EQ(Verdict(Check(host + ",slow=2", Past(host)), 1), "fail slower-than-baseline");
  EXPECT_EQ(Verdict(Check(host + ",width=4")), "fail link-trained-down");
}

TEST(Verdict, TheRemedyFitsTheSettingThatIsSuspected) {
  for (const auto& [machine, setting] :
       {std::pair("h100,generation=1,slot=4,aspm=1", v1::SETTING_ASPM),
        std::pair("h100,scale=0.45,iommu=1", v1::SETTING_IOMMU),
        std::pair("h100,scale=0.17,wsl=1", v1::SETTING_WSL),
        std::pair("h100,scale=0.45,wsl=1", v1::SETTING_WSL),
        std::pair("h100,width=4,aspm=1,iommu=1", v1::SETTING_UNSPECIFIED),
        std::pair("h100,gpus=3,slow=0,iommu=1", v1::SETTING_UNSPECIFIED)}) {
    const v1::Run run = Check(machine);
    EXPECT_EQ(FindingOf(run, "verdict").suspect_setting(), setting) << machine;
    for (const std::string& text :
         {FindingOf(run, "verdict").advice(), FindingOf(run, "answer").message()})
      EXPECT_EQ(text.find("eseat") == std::string::npos, setting != v1::SETTING_UNSPECIFIED)
          << text;
  }
}

TEST(Verdict, AnyOtherRunNamesWhatTheHardwareReports) {
  const std::string transfer = "{'transfer': {'sizes': ['1MiB']}}";
  EXPECT_EQ(FindingOf(Simulate("v100,width=4", transfer), "link_trained_down").likely_cause(),
            v1::CAUSE_LINK_TRAINED_DOWN);
  EXPECT_EQ(FindingOf(Simulate("v100,replays=9", transfer), "pcie_replays").likely_cause(),
            v1::CAUSE_PCIE_REPLAYS);
  EXPECT_FALSE(Has(Simulate("t4", transfer), "link_trained_down"));
}

}  // namespace
}  // namespace gpuferry
