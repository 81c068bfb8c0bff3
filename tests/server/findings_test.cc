// Findings on simulated machines whose right answers are known, and differ.

#include "server/experiments/file/findings.h"

#include "server/experiments/core/quality.h"
#include "server/experiments/pipelines/model.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

std::string About(const v1::Run& run, const std::string& code, const std::string& key,
                  uint32_t gpu = 0) {
  return FindingOf(run, code, gpu).subject().at(key);
}

double Value(const v1::Run& run, const std::string& code, const std::string& key) {
  return FindingOf(run, code).values().at(key);
}

TEST(Transfer, PeakRampLatencyAndGainFollowTheModel) {
  const v1::Run run = Simulate("h100", "{'transfer': {'directions': 'h2d'}}");
  EXPECT_NEAR(Value(run, "peak_bandwidth", "bytes_per_second"), 55e9, 0.5e9);
  EXPECT_NEAR(Value(run, "pinning_gain", "speedup"), 5, 0.1);
  // A copy's 7.5 us of calls and latency are worth 412 kB at that rate.
  EXPECT_NEAR(Value(run, "small_copy_latency", "seconds"), 7.5e-6, 0.2e-6);
  EXPECT_EQ(Value(run, "size_for_peak", "half_peak_bytes"), kMiB);
  EXPECT_EQ(Value(run, "size_for_peak", "ninety_percent_bytes"), 4 * kMiB);
}

TEST(Transfer, ThereIsACrossoverOnlyWherePinningGains) {
  const std::string spec =
      "{'transfer': {'directions': 'h2d', 'calls': ['blocking', 'waited', 'async']}}";
  const v1::Run usual = Simulate("v100", spec);
  EXPECT_EQ(Value(usual, "crossover", "bytes"), 256 * kKiB);
  EXPECT_THAT(FindingOf(usual, "early_return").message(),
              HasSubstr("returning before the data has arrived"));
  EXPECT_THAT(FindingOf(usual, "async_small_copies").message(), HasSubstr("has no penalty"));
  const v1::Run even = Simulate("v100,pageable=1", spec);
  EXPECT_FALSE(Has(even, "crossover"));
  EXPECT_THAT(FindingOf(even, "no_crossover").message(), HasSubstr("tie at 256 KiB to 256 MiB"));
}

TEST(Transfer, StagingGainsWhatTheModelGivesIt) {
  const v1::Run run =
      Simulate("h100", "{'transfer': {'sizes': '64MiB', 'engines': ['copy', 'staged']}}");
  EXPECT_NEAR(Value(run, "staging_gain", "speedup"), 4, 0.1);
}

TEST(Model, GivesThePublishedIdealAndKnowsOfSharing) {
  Phases phases{370e-6, 860e-6, 180e-6, 370e-6, 180e-6};
  EXPECT_NEAR(IdealSeconds(phases, 10), 9.15e-3, 1e-9);
  EXPECT_NEAR(PipelinedSeconds(phases, 10, 4), 9.15e-3, 1e-9);
  phases = {1, 0.001, 1, 2, 2};
  EXPECT_NEAR(PipelinedSeconds(phases, 100, 4), 200, 1);
}

TEST(Overlap, TheBottleneckMovesWithTheLink) {
  const std::string spec = "{'overlap': {'sizes': '4MiB'}}";
  EXPECT_EQ(About(Simulate("k80", spec), "bottleneck", "phase"), "compute");
  EXPECT_EQ(About(Simulate("k80,width=1", spec), "bottleneck", "phase"), "send");
}

TEST(Overlap, OneCopyEngineIsNamedAndHalvesThePipeline) {
  const std::string spec =
      "{'overlap': {'workload': 'synthetic', 'sizes': '16MiB', 'jobs': 16, 'strategies': "
      "['pinned', 'lanes']}}";
  const v1::Run one = Simulate("v100,engines=1", spec);
  const v1::Run two = Simulate("v100", spec);
  EXPECT_TRUE(Has(one, "one_copy_engine"));
  EXPECT_FALSE(Has(two, "one_copy_engine"));
  EXPECT_LT(Value(one, "best_strategy", "speedup"), 1.1);
  EXPECT_GT(Value(two, "best_strategy", "speedup"), 1.5);
  for (const v1::Run* run : {&one, &two})
    EXPECT_NEAR(Value(*run, "pipeline_efficiency", "of_model"), 1, 0.03);
}

TEST(Overlap, MappedMemoryLosesByRereadingAndWinsWithout) {
  const v1::Run matmul = Simulate("h100", "{'recipe': 'matmul-overlap'}");
  EXPECT_EQ(About(matmul, "mapped_loses", "cause"), "rereads");
  EXPECT_EQ(Value(matmul, "mapped_loses", "link_bytes"), kMiB * 10 * (64 + 1));
  EXPECT_THAT(FindingOf(matmul, "mapped_growth").message(), HasSubstr("does not help"));
  for (const char* code : {"default_stream", "shared_queues", "overlapped_phases", "mapped_output"})
    EXPECT_TRUE(Has(matmul, code)) << code;
  EXPECT_TRUE(Has(Simulate("h100", "{'overlap': {'workload': 'add', 'jobs': 1}}"), "mapped_wins"));
}

TEST(Overlap, ATraceHasEveryPhaseOfEveryJobInOrder) {
  const v1::Run run = Simulate("v100", "{'overlap': {'jobs': 5, 'strategies': 'lanes'}}");
  std::map<uint32_t, double> done;
  const v1::Measurement lanes = CaseOf(run, "matmul float32 lanes 15 MiB");
  ASSERT_EQ(lanes.timeline_size(), 15);
  for (const v1::PhaseSpan& span : lanes.timeline()) {
    EXPECT_GE(span.start_seconds(), std::exchange(done[span.job()], span.end_seconds()));
  }
}

TEST(Overlap, TuningSplitsOneJobAndGainsFromIt) {
  const v1::Run run = Simulate(
      "v100", "{'overlap': {'workload': 'add', 'sizes': '256MiB', 'jobs': 1, 'tune_seconds': 3}}");
  // Two inputs and one output, so overlap can save up to a third.
  EXPECT_LT(Value(run, "tuned", "seconds"),
            0.8 * CaseOf(run, "add float32 pinned 768 MiB").median_seconds());
  EXPECT_GT(std::stoi(About(run, "tuned", "jobs")), 1);
}

TEST(Advice, CountsPinningAndHeedsWhatTheJobAllows) {
  const auto advice = [](const std::string& more) {
    return Simulate(
        "v100",
        "{'advise': {'input_bytes': '200MB', 'output_bytes': '50MB', 'kernel_seconds': 0.016" +
            more + "}}");
  };
  const v1::Run once = advice("");
  EXPECT_EQ(About(once, "advice", "strategy"), "pageable");
  EXPECT_GT(Value(once, "break_even_repeats", "repeats"), 1);
  EXPECT_NEAR(Value(once, "assumptions", "kernel_seconds"), 0.016, 0.0005);
  EXPECT_THAT(FindingOf(advice(", 'repeats': 1000, 'reads': 8"), "advice").sketch(),
              HasSubstr("cudaMemcpyAsync"));
  EXPECT_EQ(About(advice(", 'repeats': 1000, 'splittable': false"), "advice", "strategy"),
            "mapped");
  EXPECT_EQ(
      About(advice(", 'repeats': 1000, 'splittable': false, 'reads': 8"), "advice", "strategy"),
      "pinned");
}

TEST(Offload, AdditionNeverPaysForASlowLink) {
  const v1::Run run = Simulate("k80", "{'recipe': 'vector-add'}");
  EXPECT_TRUE(Has(run, "gpu_not_worth_it"));
  EXPECT_EQ(About(run, "gpu_loses", "cause"), "too-little-arithmetic");
  EXPECT_TRUE(Has(Simulate("h100,scale=4", "{'recipe': 'vector-add'}"), "gpu_worth_it"));
}

TEST(Offload, ASlowerLinkTakesMoreStepsToBreakEven) {
  const v1::Run wide = Simulate("v100", "{'recipe': 'heat'}");
  const v1::Run narrow = Simulate("v100,width=4", "{'recipe': 'heat'}");
  EXPECT_EQ(Value(narrow, "break_even_iterations", "pinned"),
            4 * Value(wide, "break_even_iterations", "pinned"));
  EXPECT_GT(Value(wide, "copy_each_step", "slowdown"), 20);
}

TEST(Offload, EachOfTheFourCausesIsToldApart) {
  const auto cause = [](const std::string& machine, const std::string& fields) {
    return About(Simulate(machine, "{'offload': {" + fields + "}}"), "gpu_loses", "cause");
  };
  EXPECT_EQ(cause("h100", "'elements': 64"), "too-little-data");
  EXPECT_EQ(cause("t4", "'elements': '16M'"), "too-little-arithmetic");
  EXPECT_EQ(cause("h100,scale=2", "'elements': '16M'"), "copies");
  EXPECT_EQ(
      cause("t4",
            "'elements': '16M', 'dtypes': ['float32', 'float64'], 'operations_per_byte': 120"),
      "wide-type");
}

TEST(File, TheSourceIsNamedAndFurtherPassesCostMappedMemoryMost) {
  const v1::Run run = Simulate("h100", "{'recipe': 'big-file'}");
  EXPECT_EQ(About(run, "best_strategy", "strategy"), "chunked");
  EXPECT_EQ(About(run, "file_source", "source"), "cache");
  EXPECT_GT(CaseOf(run, "mapped x8 2.5 GB").median_seconds(),
            2 * CaseOf(run, "chunked x8 2.5 GB").median_seconds());
}

TEST(File, NoiseIsNotCarriedIntoACrossover) {
  for (int seed = 0; seed < 10; ++seed) {
    const v1::Run run =
        Simulate("h100,noise=0.1,seed=" + std::to_string(seed),
                 "{'file': {'passes': [1, 2], 'strategies': ['chunked', 'registered']}}");
    EXPECT_TRUE(Has(run, "no_pass_crossover")) << seed;
  }
}

TEST(File, AStrategyWithCheaperPassesOvertakesAtACrossover) {
  GpuResults gpu;
  for (const auto& [strategy, passes, seconds] : {std::tuple(v1::STRATEGY_MAPPED, 1, 1.0),
                                                  {v1::STRATEGY_CHUNKED, 1, 3.5},
                                                  {v1::STRATEGY_MAPPED, 8, 8.0},
                                                  {v1::STRATEGY_CHUNKED, 8, 3.5}}) {
    v1::Measurement label;
    label.set_strategy(strategy);
    label.set_iterations(passes);
    gpu.measurements.push_back(Harness::FromOneSample(label, seconds));
  }
  Findings findings(0);
  ExplainFile({{}, gpu, {}}, findings);
  EXPECT_EQ(findings.list().at(1).code(), "pass_crossover");
  EXPECT_EQ(findings.list().at(1).values().at("passes"), 4);
}

TEST(Quality, AGateThatKeptTimingOutIsAWarning) {
  Findings findings(0);
  ExplainQuality({{}, {.gate_failed = true}, {}}, findings);
  EXPECT_EQ(findings.list().at(0).code(), "gate_failed");
}

TEST(Topology, ShowsWhichGpusShareASwitchAndWhichNodeIsNear) {
  const v1::Run run = Simulate("v100,gpus=4,switch=2,numa=2", "{'topology': {}}");
  EXPECT_EQ(About(run, "shared_bottleneck", "shared_with", 2), "3");
  EXPECT_EQ(About(run, "peer_copies", "peers", 1), "0");
  EXPECT_EQ(About(run, "numa_effect", "numa_node", 3), "1");
  EXPECT_FALSE(Has(Simulate("v100,gpus=2", "{'topology': {}}"), "shared_bottleneck"));
}

TEST(Topology, EachGpusLoadComesFromItsOwnNode) {
  const v1::Run run = Simulate("v100,gpus=2,numa=2", "{'topology': {}}");
  EXPECT_TRUE(Has(run, "independent_link"));
  EXPECT_FALSE(Has(run, "shared_bottleneck"));
}

TEST(Topology, LoadedCasesAreVerifiedUnderTheirLoad) {
  const v1::Run run = Simulate("v100,gpus=2,fault=loaded", "{'topology': {}}");
  EXPECT_THAT(run.error().message(), HasSubstr("wrong data in h2d pinned beside all"));
}

TEST(Topology, APairThatLosesDataFailsAloneAndBlamesNoGpu) {
  const v1::Run run = Simulate("v100,gpus=4,switch=2,fault=peer,faulty=0", "{'topology': {}}");
  const v1::Finding pair = FindingOf(run, "peer_wrong_data");
  EXPECT_EQ(pair.subject().at("peer_gpu"), "1");
  EXPECT_THAT(pair.message(), testing::AllOf(HasSubstr("IOMMU"), HasSubstr("ACS")));
  EXPECT_EQ(std::ranges::count(run.findings(), "peer_wrong_data", &v1::Finding::code), 1);
  EXPECT_EQ(FindingOf(run, "peer_copies", 3).subject().at("peers"), "2");
  EXPECT_EQ(run.error().reason(), v1::ERROR_REASON_WRONG_PEER_DATA);
  EXPECT_FALSE(run.error().has_fault());
}

TEST(Topology, ASlowPairIsNamed) {
  EXPECT_TRUE(
      Has(Simulate("v100,gpus=2,switch=2,peer-scale=0.2", "{'topology': {}}"), "peer_slow"));
  EXPECT_FALSE(Has(Simulate("v100,gpus=2,switch=2", "{'topology': {}}"), "peer_slow"));
}

}  // namespace
}  // namespace gpuferry
