#include "lib/output/formats/bandwidth_test.h"

#include "lib/base/text.h"
#include "tests/support/properties.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

absl::StatusOr<import::BandwidthTestOptions> Parse(const std::string& words) {
  return import::BandwidthTestOptions::Parse(Split(words, ' '));
}

std::string Printed(const std::string& flags, v1::Direction direction,
                    const std::vector<double>& rates) {
  v1::Run run;
  for (const double rate : rates) {
    v1::Measurement& m = *run.add_measurements();
    m.set_direction(direction);
    m.set_bytes(32'000'000);
    m.set_bytes_per_second(rate);
  }
  return output::BandwidthTestResults(Must(Parse(flags)), {run}, rates.size());
}

TEST(BandwidthTestMode, TakesFlagsWithoutDashesAndIgnoresUnknownOnes) {
  const import::BandwidthTestOptions options =
      Must(Parse("mode=shmoo -memory=pageable --HTOD --colour"));
  EXPECT_TRUE(options.pageable);
  EXPECT_THAT(options.directions, testing::ElementsAre(v1::DIRECTION_H2D));
  EXPECT_EQ(options.sizes.front(), 1000U);
  EXPECT_EQ(options.sizes.back(), 68'000'000U);
  EXPECT_THAT(ErrorOf(Parse("--mode=range --start=1 --end=2")), HasSubstr("--increment"));
}

TEST(BandwidthTestMode, TakesMemoryModeAndDeviceFromTheNextWord) {
  const import::BandwidthTestOptions options = Must(Parse("--memory pageable --htod"));
  EXPECT_TRUE(options.pageable);
  EXPECT_THAT(options.directions, testing::ElementsAre(v1::DIRECTION_H2D));
  EXPECT_THAT(Printed("--memory pageable --htod", v1::DIRECTION_H2D, {5e9}),
              HasSubstr(" PAGEABLE Memory Transfers\n"));
  EXPECT_EQ(Must(Parse("--mode shmoo")).mode, import::BandwidthTestOptions::Mode::kShmoo);
  EXPECT_EQ(Must(Parse("--device 3")).device, 3);
  EXPECT_EQ(Must(Parse("--device -1")).device, -1);
  EXPECT_TRUE(Must(Parse("--device all")).all_devices);
  EXPECT_TRUE(Must(Parse("--device --csv")).csv);
}

TEST(BandwidthTestMode, MatchesTheStartOfTheLastWordForAValue) {
  EXPECT_TRUE(Must(Parse("--memory=other ---MEMORY:pageable")).pageable);
  EXPECT_EQ(Must(Parse("--device=2nd")).device, 2);
  EXPECT_EQ(Must(Parse("--device12")).device, 2);
  EXPECT_EQ(Must(Parse("--device=1 --device")).device, 0);
  EXPECT_THAT(Must(Parse("--mode range --start=1 --start20 --end=30kB --increment=+10")).sizes,
              testing::ElementsAre(20, 30));
}

TEST(BandwidthTestMode, MatchesASwitchByItsWholeNameWhateverItsValue) {
  EXPECT_TRUE(Must(Parse("--csv=false")).csv);
  EXPECT_FALSE(Must(Parse("--csvs --cs")).csv);
  EXPECT_TRUE(Must(Parse("--mode=other HELP")).help);
}

TEST(BandwidthTestMode, RefusesWhatTheOriginalRefuses) {
  for (const char* words : {"--memory", "--memory=", "--memory=Pageable", "--memory --htod",
                            "--memory= pageable", "--memory=pinned --memorypageable"})
    EXPECT_THAT(ErrorOf(Parse(words)), HasSubstr("--memory is")) << words;
  for (const char* words : {"--mode", "--mode=QUICK", "--model=quick"})
    EXPECT_THAT(ErrorOf(Parse(words)), HasSubstr("--mode is")) << words;
  for (const std::string start :
       {"--start 1000", "--start1000", "--start=-1", "--start=1 --starts"})
    EXPECT_THAT(ErrorOf(Parse("--mode range --end=2000 --increment=1000 " + start)),
                HasSubstr("--start=BYTES, in one word"))
        << start;
}

TEST(BandwidthTestMode, HasSizesToMeasureWheneverItAcceptsItsFlags) {
  EXPECT_PROPERTY([] {
    const auto options =
        Parse(Mangled("--mode=range --start=10 --end=9000 --increment=100 --device=1"));
    RC_ASSERT((!options.ok() || (!options->sizes.empty() && options->sizes.size() <= 10'000 &&
                                 options->sizes[0] > 0)));
  });
}

TEST(BandwidthTestMode, CountsDeviceBytesTwiceAndSumsOverGpus) {
  EXPECT_EQ(Printed("--csv --dtod", v1::DIRECTION_D2D, {100e9, 60e9}),
            "bandwidthTest-D2D, Bandwidth = 320.0 GB/s, Time = 0.00010 s, Size = 32000000 bytes, "
            "NumDevsUsed = 2\n");
}

TEST(BandwidthTestMode, NeverPrintsTheErrorNumberThatAutopilotLooksFor) {
  EXPECT_THAT(Printed("--dtod", v1::DIRECTION_D2D, {401.2e9}), HasSubstr("\t801.9\n"));
  EXPECT_THAT(Printed("--htod --csv", v1::DIRECTION_H2D, {3.99e9}), HasSubstr("Time = 0.00801 s"));
}

}  // namespace
}  // namespace gpuferry
