// Lists of streams and jobs, shapes, fresh pages and batches, on simulated machines.

#include <set>

#include "lib/model/cases.h"
#include "lib/model/recipes.h"
#include "lib/model/shapes.h"
#include "server/experiments/registry.h"
#include "tests/support/golden.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

double FindingValue(const v1::Run& run, const std::string& code, const std::string& key) {
  return FindingOf(run, code).values().at(key);
}

std::string RefusalOfJson(const std::string& json) {
  v1::RunSpec spec = SpecOf(json);
  return MessageOf(ResolveExperiment(spec, {}));
}

void ExpectEachCaseOnce(const v1::Run& run) {
  std::set<std::string> keys;
  for (const v1::Measurement& m : run.measurements())
    EXPECT_TRUE(keys.insert(CaseKey(m)).second) << DescribeCase(m);
  EXPECT_EQ(run.state(), v1::RUN_STATE_SUCCEEDED) << run.error().message();
}

TEST(Curves, ALightKernelNeedsAStreamForEachDirection) {
  const v1::Run run =
      Simulate("h100",
               "{'overlap': {'workload': 'synthetic', 'sizes': '16MiB', 'jobs': 8, "
               "'stream_counts': [16, 1, 2, 4, 8], 'strategies': ['pinned', 'streams']}}");
  ExpectEachCaseOnce(run);
  std::vector<uint32_t> streams;
  for (const v1::Measurement& m : run.measurements()) {
    if (m.has_strategy()) streams.push_back(m.streams());
  }
  // Serial copies have no streams, and eight jobs no use for sixteen.
  EXPECT_THAT(streams, ElementsAre(0, 1, 2, 4, 8));
  EXPECT_EQ(FindingValue(run, "streams_needed", "streams"), 2);
  EXPECT_NEAR(FindingValue(run, "streams_needed", "speedup"), 1.65, 0.1);
  const v1::Measurement one = CaseOf(run, "synthetic float32 streams on 1 stream 256 MiB");
  EXPECT_NEAR(one.predicted_seconds() / one.median_seconds(), 1, 0.02);
  EXPECT_EQ(one.timeline_size(), 0);
  EXPECT_EQ(run.measurements().rbegin()->timeline_size(), 3 * 8);
}

TEST(Curves, ThatStillRiseAreNotCalledEnough) {
  const v1::Run run =
      Simulate("h100", "{'overlap': {'job_counts': [1, 2], 'strategies': 'streams'}}");
  ExpectGoldenWords({FindingOf(run, "jobs_needed")});
}

TEST(Curves, JobsAreComparedJobForJobAndSizesStayApart) {
  // Four jobs of 4 MiB have as many elements as one of 16 MiB.
  const v1::Run run = Simulate("h100",
                               "{'overlap': {'workload': 'synthetic', 'sizes': ['4MiB', '16MiB'], "
                               "'job_counts': [1, 4, 32, 64], 'strategies': ['pinned', 'lanes']}}");
  ExpectEachCaseOnce(run);
  EXPECT_EQ(FindingValue(run, "jobs_needed", "jobs"), 32);
  EXPECT_EQ(FindingOf(run, "best_strategy").subject().at("elements"), std::to_string(64 * kMiB));
}

TEST(Curves, OneCopyEngineGainsNothingFromStreams) {
  const v1::Run run = Simulate("h100",
                               "{'transfer': {'sizes': ['100', '64MiB'], 'directions': 'h2d', "
                               "'memories': 'pinned', 'stream_counts': [1, 3, 8]}}");
  ExpectEachCaseOnce(run);
  EXPECT_EQ(FindingValue(run, "streams_needed", "streams"), 1);
  EXPECT_NEAR(CaseOf(run, "h2d pinned on 8 streams 64 MiB").bytes_per_second(), 54e9, 1e9);
  // One stream is the case that it has always been.
  EXPECT_FALSE(CaseOf(run, "h2d pinned 64 MiB").has_streams());
}

TEST(Shapes, AreReadAsPeopleWriteThem) {
  for (const char* text : {"2048x1024", "2048X1024", " 2048 x 1024", "2048×1024", "2048*1024"})
    EXPECT_EQ(FormatShape(Must(ParseShape(text))), "2048x1024") << text;
  EXPECT_EQ(FormatShape(Must(ParseShape("512"))), "512x512");
  for (const char* text : {"", "x", "0x4", "4x", "2x3x4", "-1x4", "fourxfour", "1x600000"})
    EXPECT_FALSE(ParseShape(text).ok()) << text;
}

TEST(Shapes, WithEqualElementsAreCasesOfTheirOwn) {
  const v1::Run run = Simulate("v100",
                               "{'offload': {'workloads': ['matmul', 'heat'], 'strategies': "
                               "['cpu-all', 'pinned'], 'shapes': ['64x1024', '256', '1024x64']}}");
  ExpectEachCaseOnce(run);
  // The product of 64x1024 and 1024x64 is 64x64; a grid keeps its shape.
  EXPECT_EQ(CaseOf(run, "matmul float32 64x1024 pinned 528 KiB").elements(), 65'536);
  EXPECT_EQ(CaseOf(run, "heat float32 64x1024 pinned 512 KiB").shape(), "64x1024");
  EXPECT_EQ(CaseOf(run, "heat float32 pinned 512 KiB").shape(), "256x256");
}

TEST(Specs, ThatSayOneThingTwiceOrNothingAreRefused) {
  for (const auto& [spec, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{'overlap': {'jobs': 2, 'job_counts': [1, 2]}}", "job_counts: "},
           {"{'overlap': {'job_counts': [1, 2], 'tune_seconds': 1}}", "job_counts: "},
           {"{'overlap': {'stream_counts': [0, 2]}}", "stream_counts: 0"},
           {"{'overlap': {'workload': 'add', 'shapes': '8x8'}}", "shapes: "},
           {"{'offload': {'shapes': '8x8', 'elements': 64}}", "shapes"},
           {"{'offload': {'allocations': 'fresh', 'strategies': 'pinned'}}", "allocations: "},
           {"{'transfer': {'stream_counts': 33}}", "stream_counts: 33"},
           {"{'transfer': {'memories': 'fresh', 'clock': 'device'}}", "clock: "},
           {"{'batch': {'copies': 0}}", "copies: 0"},
           {"{'batch': {'sizes': '1GiB'}}", "sizes: "},
           {"{'batch': {'directions': 'duplex'}}", "directions"}}) {
    EXPECT_THAT(RefusalOfJson(spec), HasSubstr(cause)) << spec;
  }
}

TEST(Specs, AListOrAShapeReplacesWhatARecipeHasInItsPlace) {
  const v1::OverlapSpec spec =
      Must(ExpandRecipe(SpecOf("{'recipe': 'matmul-overlap', 'overlap': {'job_counts': [2, 4], "
                               "'shapes': '64x64'}}")))
          .overlap();
  EXPECT_FALSE(spec.has_jobs());
  EXPECT_EQ(spec.sizes_size(), 0);
  EXPECT_EQ(spec.job_counts_size() + spec.shapes_size(), 3);
}

TEST(FreshPages, CostTheirFaultsInEverySample) {
  const v1::Run run = Simulate("h100",
                               "{'transfer': {'sizes': '64MiB', 'engines': ['copy', 'staged'], "
                               "'memories': ['pageable', 'fresh', 'fresh-huge']}}");
  // The copy runs at 11.1 GB/s, and faults at 1.3 in small pages and 2.5 in huge ones.
  const v1::Measurement fresh = CaseOf(run, "d2h fresh waited 64 MiB");
  EXPECT_NEAR(static_cast<double>(fresh.bytes()) / fresh.min_seconds(), 1.16e9, 0.02e9);
  EXPECT_NEAR(CaseOf(run, "d2h fresh-huge waited 64 MiB").bytes_per_second(), 2.04e9, 0.03e9);
  EXPECT_NEAR(FindingValue(run, "fresh_pages", "slowdown"), 9.5, 0.2);
  EXPECT_EQ(CaseOf(run, "h2d fresh waited 64 MiB").status(), v1::MEASUREMENT_STATUS_SKIPPED);
}

TEST(FreshPages, AreCountedByVectorAdd) {
  const v1::Run run = Simulate("h100", "{'recipe': 'vector-add'}");
  ExpectEachCaseOnce(run);
  const double kept = CaseOf(run, "add float32 pageable 384 MB").median_seconds();
  EXPECT_NEAR(FindingValue(run, "fresh_output", "seconds"), kept + 128e6 / 1.3e9, 2e-3);
}

TEST(Batch, PackingWinsUntilTheCpuTakesLongerThanTheCalls) {
  // A copy costs 2.5 us, in which one thread packs 25 kB.
  for (const char* direction : {"h2d", "d2h"}) {
    const v1::Run run = Simulate(
        "h100",
        fmt::format("{{'recipe': 'small-copies', 'batch': {{'directions': '{}'}}}}", direction));
    ExpectEachCaseOnce(run);
    EXPECT_EQ(FindingValue(run, "packing_wins", "bytes"), 16 * kKiB);
    EXPECT_EQ(FindingValue(run, "packing_wins", "losing_bytes"), 32 * kKiB);
    EXPECT_GT(FindingValue(run, "best_batch", "speedup"), 25);
  }
  EXPECT_TRUE(Has(Simulate("h100", "{'batch': {'sizes': '1MiB', 'copies': 8}}"), "packing_loses"));
}

TEST(Batch, SkipsTheCallThatABuildLacks) {
  const v1::Run run = Simulate("k80", "{'batch': {'sizes': 1000, 'copies': 7}}");
  EXPECT_THAT(CaseOf(run, "batch-call h2d pinned 7 x 1 kB").reason(), HasSubstr("12.8"));
  EXPECT_TRUE(CaseOf(run, "gather h2d pinned 7 x 1 kB").verified());
}

TEST(WrongData, FailsEveryNewKindOfCase) {
  std::vector<std::string> specs = {
      "{'transfer': {'sizes': '1MiB', 'memories': 'pinned', 'stream_counts': 4}}",
      "{'transfer': {'sizes': '1MiB', 'memories': 'fresh'}}",
      "{'offload': {'shapes': '20x30', 'strategies': 'pageable', 'allocations': 'fresh', "
      "'workloads': 'matmul', 'dtypes': 'int32'}}"};
  for (const char* strategy : {"one-by-one", "packed", "2d", "graph", "gather", "batch-call"}) {
    for (const char* direction : {"h2d", "d2h"})
      specs.push_back(fmt::format("{{'batch': {{'strategies': '{}', 'directions': '{}'}}}}",
                                  strategy, direction));
  }
  for (const std::string& spec : specs)
    EXPECT_EQ(Simulate("h100,fault=corrupt", spec).error().reason(), v1::ERROR_REASON_WRONG_DATA)
        << spec;
}

}  // namespace
}  // namespace gpuferry
