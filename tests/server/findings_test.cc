// Findings on simulated machines whose right answers are known, and differ.

#include "server/experiments/file/findings.h"

#include "server/experiments/core/common_findings.h"
#include "server/experiments/offload/findings.h"
#include "server/experiments/pipelines/model.h"
#include "server/experiments/pipelines/strategy_advice.h"
#include "server/experiments/pipelines/tracer.h"
#include "tests/support/golden.h"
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

v1::Measurement FailedCase(const v1::Run& run) {
  EXPECT_EQ(run.error().reason(), v1::ERROR_REASON_WRONG_DATA);
  const auto failed = std::ranges::find(run.measurements(), v1::MEASUREMENT_STATUS_FAILED,
                                        &v1::Measurement::status);
  return failed == run.measurements().end() ? v1::Measurement() : *failed;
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
  const v1::Run even = Simulate("v100,pageable=1", spec);
  EXPECT_FALSE(Has(even, "crossover"));
  ExpectGoldenWords({FindingOf(usual, "early_return"), FindingOf(usual, "async_small_copies"),
                     FindingOf(even, "no_crossover")});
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
  EXPECT_GE(Value(matmul, "mapped_growth", "large_slowdown"),
            Value(matmul, "mapped_growth", "small_slowdown"));
  ExpectGoldenWords({FindingOf(matmul, "mapped_growth")});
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

TEST(Overlap, AWaitIsNotDrawnAsWork) {
  // The kernel is much the longest phase, so sends wait for a slot and receives for their job.
  const v1::Run run =
      Simulate("v100",
               "{'overlap': {'operations_per_byte': 2000, 'sizes': '8MiB', 'streams': 2, "
               "'strategies': ['pinned', 'streams', 'default-stream', 'lanes', 'graph']}}");
  ASSERT_EQ(About(run, "bottleneck", "phase"), "compute");
  int spans = 0;
  for (const v1::Measurement& m : run.measurements()) {
    for (const v1::PhaseSpan& span : m.timeline()) {
      const double alone = Value(run, "bottleneck", NameOf(span.phase()) + "_seconds");
      EXPECT_NEAR((span.end_seconds() - span.start_seconds()) / alone, 1, 0.25)
          << NameOf(m.strategy());
      ++spans;
    }
  }
  EXPECT_EQ(spans, 150);
}

TEST(Overlap, ATimelineAgreesWithItsFigureOrIsNamed) {
  const v1::Run large = Simulate("h100", "{'recipe': 'matmul-overlap'}");
  for (const v1::Measurement& m : large.measurements())
    EXPECT_NEAR(StretchOf(m), m.has_strategy() ? 1 : 0, 0.1) << NameOf(m.strategy());
  EXPECT_FALSE(Has(large, "timeline_stretched") || Has(large, "timeline_compressed"));

  const v1::Run small =
      Simulate("h100", "{'overlap': {'sizes': 64, 'jobs': 50, 'strategies': 'streams'}}");
  EXPECT_GT(Value(small, "timeline_stretched", "streams"), 1.1);
  EXPECT_FALSE(Has(small, "overlapped_phases"));
  // The wait for the end is in the figure, and in no timeline.
  const v1::Run single =
      Simulate("h100", "{'overlap': {'sizes': 64, 'jobs': 1, 'strategies': 'mapped'}}");
  EXPECT_LT(Value(single, "timeline_compressed", "mapped"), 0.9);
}

TEST(Overlap, MappedMemorysReasonFitsItsResultAtEverySize) {
  std::set<std::string> seen;
  std::vector<v1::Finding> findings;
  for (const char* size : {"4", "2048", "8KiB", "32KiB", "1MiB"}) {
    const v1::Run run = Simulate("h100", fmt::format("{{'overlap': {{'sizes': '{}'}}}}", size));
    const std::string code = Has(run, "mapped_wins") ? "mapped_wins" : "mapped_loses";
    seen.insert(code + " " + About(run, code, "cause"));
    findings.push_back(FindingOf(run, code));
  }
  EXPECT_THAT(seen, testing::IsSupersetOf({"mapped_wins no-copies", "mapped_loses rereads"}));
  EXPECT_FALSE(seen.contains("mapped_wins rereads"));
  const v1::Run add = Simulate("h100", "{'overlap': {'workload': 'add', 'sizes': [64, 4096]}}");
  EXPECT_LT(Value(add, "mapped_growth", "small_slowdown"), 1);
  EXPECT_LT(Value(add, "mapped_growth", "large_slowdown"), 1);
  findings.push_back(FindingOf(add, "mapped_growth"));
  ExpectGoldenWords(findings);
}

TEST(Overlap, APhaseSetsThePaceOnlyWhereItDoes) {
  const auto found = [](const std::string& machine, const std::string& fields,
                        const char* code = "bottleneck") {
    return FindingOf(Simulate(machine, "{'overlap': {" + fields + "}}"), code);
  };
  const std::string one_stream =
      "'workload': 'add', 'sizes': '64MiB', 'streams': 1, 'strategies': 'streams'";
  ExpectGoldenWords({
      // A phase sets the pace.
      found("h100", "'sizes': '4MiB'"),
      // One job has no pipeline.
      found("h100", "'jobs': 1"),
      // Latency is what matters.
      found("h100", "'sizes': 2048"),
      // The two copies take turns.
      found("v100,engines=1", "'workload': 'add'"),
      // Nothing overlaps.
      found("k80", one_stream),
      // The pipeline is slower than its phases explain.
      found("h100", "'shapes': '1024x512', 'streams': 2, 'strategies': 'streams-by-phase'"),
  });
  EXPECT_EQ(found("k80", one_stream, "pipeline_efficiency").advice(), "");
}

TEST(Overlap, AStrategyThatGainsNothingIsNotAdvised) {
  const v1::Run run =
      Simulate("t4", "{'overlap': {'operations_per_byte': 3000, 'dtype': 'float64', 'jobs': 2}}");
  v1::Measurement plain;
  plain.set_strategy(v1::STRATEGY_PAGEABLE);
  EXPECT_THAT(FindingOf(run, "best_strategy").advice(), testing::EndsWith(HowTo(plain)));
  EXPECT_EQ(FindingOf(run, "code").subject().at("strategy"), "pageable");
}

TEST(Overlap, DuplexPhasesAreVerifiedUnderTheirLoad) {
  const v1::Measurement failed = FailedCase(Simulate("v100,fault=loaded", "{'overlap': {}}"));
  EXPECT_EQ(failed.phase(), v1::PHASE_SEND);
  EXPECT_TRUE(failed.duplex());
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

TEST(Advice, MovesTheAskedSizesAtAnyRatio) {
  constexpr uint64_t kLarge = 1'000'000'000;
  for (const auto& [in, out] :
       {std::pair<uint64_t, uint64_t>(kLarge, 4000), {4000, kLarge}, {kLarge, 0}, {0, kLarge}}) {
    const std::string spec = fmt::format(
        "{{'advise': {{'input_bytes': {}, 'output_bytes': {}, 'kernel_seconds': 0.02}}}}", in, out);
    const v1::Run run = Simulate("h100", spec);
    ASSERT_TRUE(Has(run, "advice")) << run.error().message();
    for (const v1::Measurement& m : run.measurements()) {
      EXPECT_EQ(m.bytes(), m.phase() == v1::PHASE_SEND      ? in
                           : m.phase() == v1::PHASE_RECEIVE ? out
                                                            : in + out);
      EXPECT_EQ(m.verified(), m.bytes() > 0);
    }
    EXPECT_GT(
        std::ranges::count(run.measurements(), v1::STRATEGY_LANES, &v1::Measurement::strategy), 0);
    EXPECT_EQ(Simulate("h100,fault=corrupt", spec).error().code(), "DATA_LOSS") << spec;
  }
}

TEST(Advice, AKernelThatIsTooShortIsNotBlamedOnTheData) {
  const v1::Run run =
      Simulate("h100", "{'advise': {'input_bytes': 0, 'output_bytes': 1, 'kernel_seconds': 5}}");
  EXPECT_LT(Value(run, "assumptions", "kernel_seconds"), 4.5);
  ExpectGoldenWords({FindingOf(run, "calibration"), FindingOf(run, "assumptions")});
}

TEST(Advice, ChangesAtTheRunsThatItNames) {
  const auto advice = [](double repeats) {
    return Simulate("v100,noise=0",
                    fmt::format("{{'advise': {{'input_bytes': '200MB', 'output_bytes': '50MB', "
                                "'kernel_seconds': 0.2, 'repeats': {}}}}}",
                                repeats));
  };
  const v1::Run once = advice(1);
  EXPECT_NE(About(advice(Value(once, "break_even_repeats", "repeats")), "advice", "strategy"),
            About(once, "advice", "strategy"));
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

Findings OffloadFindings(const std::vector<std::tuple<v1::Strategy, uint64_t, double>>& results) {
  GpuResults gpu;
  for (const auto& [strategy, elements, seconds] : results) {
    v1::Measurement label;
    label.set_strategy(strategy);
    label.set_elements(elements);
    label.set_iterations(1);
    label.set_allocation(v1::ALLOCATION_ONCE);
    gpu.measurements.push_back(Harness::FromOneSample(label, seconds));
  }
  Findings findings(0);
  ExplainOffload({{}, gpu, {}}, findings);
  return findings;
}

TEST(Offload, PlentyOfDataIsNotCalledTooLittle) {
  EXPECT_EQ(
      About(Simulate("t4", "{'offload': {'elements': ['15M', '16M']}}"), "gpu_loses", "cause"),
      "too-little-arithmetic");
  const Findings findings = OffloadFindings({{v1::STRATEGY_CPU_ALL, 1 << 24, 1},
                                             {v1::STRATEGY_PAGEABLE, 1 << 24, 2.1},
                                             {v1::STRATEGY_RESIDENT, 1 << 24, 2}});
  EXPECT_EQ(findings.list().back().subject().at("cause"), "slow-kernel");
}

TEST(Offload, ATieIsNeitherAWinNorALoss) {
  const Findings findings = OffloadFindings({{v1::STRATEGY_CPU_ALL, 1000, 1},
                                             {v1::STRATEGY_PAGEABLE, 1000, 1.01},
                                             {v1::STRATEGY_CPU_ALL, 9000, 9},
                                             {v1::STRATEGY_PAGEABLE, 9000, 8.9}});
  std::vector<std::string> codes;
  std::ranges::transform(findings.list(), std::back_inserter(codes), &v1::Finding::code);
  EXPECT_THAT(codes, testing::ElementsAre("gpu_not_worth_it", "no_break_even_size"));
}

TEST(File, TheSourceIsNamedAndFurtherPassesCostMappedMemoryMost) {
  const v1::Run run = Simulate("h100", "{'recipe': 'big-file'}");
  EXPECT_EQ(About(run, "best_strategy", "strategy"), "chunked");
  EXPECT_EQ(About(run, "file_source", "source"), "cache");
  EXPECT_GT(CaseOf(run, "mapped x4 2.5 GB").median_seconds(),
            2 * CaseOf(run, "chunked x4 2.5 GB").median_seconds());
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
                                                  // It leads only at 3 passes.
                                                  {v1::STRATEGY_REGISTERED, 1, 1.5},
                                                  {v1::STRATEGY_REGISTERED, 8, 6.4},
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

TEST(Topology, TinyCopiesClearNoGpuOfSharing) {
  const v1::Run run = Simulate("v100,gpus=2,switch=2", "{'topology': {'size': 1}}");
  ExpectGoldenWords({FindingOf(run, "independent_link")});
}

TEST(Topology, EachGpusLoadComesFromItsOwnNode) {
  const v1::Run run = Simulate("v100,gpus=2,numa=2", "{'topology': {}}");
  EXPECT_TRUE(Has(run, "independent_link"));
  EXPECT_FALSE(Has(run, "shared_bottleneck"));
}

TEST(Topology, LoadedCasesAreVerifiedUnderTheirLoad) {
  const v1::Run run = Simulate("v100,gpus=2,fault=loaded", "{'topology': {}}");
  EXPECT_TRUE(FailedCase(run).all_at_once());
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
