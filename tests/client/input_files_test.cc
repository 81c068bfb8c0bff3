// Host files, saved runs, and other programs' output.

#include <cmath>

#include "client/compare/saved_runs.h"
#include "client/connect/hosts_file.h"
#include "client/import/import.h"
#include "common/base/units.h"
#include "common/model/json.h"
#include "tests/support/properties.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

// The layouts are those programs'; the figures are made up.
constexpr const char* kTable =
    " Device 0: Tesla V100\n\n Host to Device Bandwidth, 1 Device(s)\n PINNED Memory Transfers\n"
    "   Transfer Size (Bytes)\tBandwidth(GB/s)\n   32000000\t\t\t12.5\n\n"
    " Device to Device Bandwidth, 1 Device(s)\n PINNED Memory Transfers\n"
    "   Transfer Size (Bytes)\tBandwidth(GB/s)\n   32000000\t\t\t700.0\n\nResult = PASS\n";
constexpr const char* kOldCsv =
    "bandwidthTest-D2H-Paged, Bandwidth = 5000.0 MB/s, Time = 0.006 s, Size = 33554432 bytes, "
    "NumDevsUsed = 1\n";
constexpr const char* kMatrix =
    "nvbandwidth Version: v0.5\nDevice 0: A (00:01)\nDevice 1: A (00:02)\n\nRunning "
    "host_to_device_memcpy_ce.\n"
    "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\n   0   1\n 0  25.00  12.00\n\n"
    "Waived: device_to_device_memcpy_read_ce\n";
constexpr const char* kJson = R"({"nvbandwidth": {"version": "v0.8", "testcases": [
    {"name": "device_to_device_memcpy_write_ce", "bandwidth_matrix": [["N/A", "80"], ["81", "N/A"]]},
    {"name": "device_to_host_memcpy_sm", "status": "Waived"}]}})";

std::vector<double> RatesIn(const std::string& text, const ImportOptions& options = {}) {
  const v1::Run run = Must(Import(text, options));
  std::vector<double> rates;
  for (const v1::Measurement& m : run.measurements()) rates.push_back(m.bytes_per_second());
  return rates;
}

TEST(Import, ReadsEachLayout) {
  EXPECT_THAT(RatesIn(kTable), ElementsAre(12.5e9, 350e9));
  EXPECT_THAT(RatesIn(kMatrix), ElementsAre(25e9, 12e9));
  EXPECT_THAT(RatesIn(kJson), ElementsAre(80e9, 81e9));
  EXPECT_EQ(Must(Import(kMatrix, {})).measurements(0).bytes(), 64 * kMiB);
  EXPECT_EQ(Must(Import(kJson, {})).measurements(0).bytes(), 512 * kMiB);
}

TEST(Import, SaysWhichMegabyteItAssumed) {
  EXPECT_THAT(RatesIn(kOldCsv), ElementsAre(5000 * 1024000.0));
  EXPECT_THAT(RatesIn(kOldCsv, {.megabyte = kMiB}), ElementsAre(5000 * 1048576.0));
  EXPECT_THAT(Must(Import(kOldCsv, {})).findings(0).message(), HasSubstr("1,024,000"));
}

TEST(Import, SeesThroughQuotingTimestampsAndColour) {
  for (const char* prefix : {"> ", "2024-01-02T03:04:05.678Z ", "[03:04:05] ", "\x1b[32m"}) {
    std::string pasted = prefix;
    for (const char c : std::string(kTable))
      pasted += c == '\n' ? std::string("\r\n") + prefix : std::string(1, c);
    EXPECT_EQ(RatesIn(pasted), RatesIn(kTable)) << prefix;
  }
}

TEST(Import, RefusesWhatItWouldHaveToGuess) {
  std::string comma = kTable;
  comma.replace(comma.find("12.5"), 4, "12,5");
  EXPECT_THAT(ErrorOf(Import(comma, {})), HasSubstr("line 6: '12,5'"));
  EXPECT_THAT(ErrorOf(Import("hello", {})), HasSubstr("no result"));
}

TEST(Import, GivesARunThatCanBeSavedOrAnError) {
  EXPECT_PROPERTY([] {
    for (const char* valid : {kTable, kOldCsv, kMatrix, kJson}) {
      const absl::StatusOr<v1::Run> run = Import(Mangled(valid), {});
      RC_ASSERT((run.ok() ? ParseSavedRun(ToJson(*run, JsonLayout::kIndented)).ok()
                          : absl::IsInvalidArgument(run.status())));
    }
  });
}

TEST(SavedRuns, FromALaterReleaseOpen) {
  EXPECT_EQ(Must(ParseSavedRun(R"({"id": "r1", "state": "RUN_STATE_SUCCEEDED", "later": 1})")).id(),
            "r1");
}

TEST(SavedRuns, MayHaveASpaceInTheirTimes) {
  const char* saved =
      R"({"id": "r", "state": "RUN_STATE_FAILED", "end_time": "1970-01-02 00:00:01Z"})";
  EXPECT_EQ(Must(ParseSavedRun(saved)).end_time().seconds(), 86401);
}

TEST(SavedRuns, WithAGapInTheirEventsAreRefused) {
  EXPECT_THAT(ErrorOf(ParseSavedRun("{\"run_id\": \"r\", \"sequence\": 1, \"queued\": "
                                    "{}}\n{\"run_id\": \"r\", \"sequence\": 3}")),
              HasSubstr("event 3 follows event 1"));
}

TEST(SavedRuns, AreNeverReadInPart) {
  const std::string saved = ToJson(Must(Import(kTable, {})), JsonLayout::kIndented);
  EXPECT_PROPERTY([&] {
    RC_ASSERT(!ParseSavedRun(saved.substr(0, Below(saved.size() - 1))).ok());
    const v1::Run run = ParseSavedRun(Mangled(saved)).value_or(v1::Run());
    for (const v1::Measurement& m : run.measurements()) RC_ASSERT(m.median_seconds() > 0);
  });
}

TEST(SavedRuns, GetDistinctNamesWithinTheirFolder) {
  EXPECT_PROPERTY([](const std::string& host) {
    const std::string other = Mangled(host);
    RC_ASSERT(FileNameFor("../" + host).find('/') == std::string::npos);
    RC_ASSERT((FileNameFor(host) == FileNameFor(other)) == (host == other));
  });
}

std::vector<std::string> HostsIn(const std::string& text) {
  std::vector<std::string> names;
  for (const Target& target : Must(ParseHosts(text))) names.push_back(target.name);
  return names;
}

TEST(HostFiles, AreReadAsPeopleKeepThem) {
  EXPECT_THAT(HostsIn("\xEF\xBB\xBFhost\r\n# rack\r\n[gpus]\r\na slots=8\r\n\r\nA:7461 # "
                      "again\r\nssh://me@b\r\n[::1]"),
              ElementsAre("a", "ssh://me@b", "[::1]"));
  EXPECT_THAT(ErrorOf(ParseHosts("a\nb c")), HasSubstr("line 2"));
  EXPECT_THAT(ErrorOf(ParseHosts("# none")), HasSubstr("no host"));
}

TEST(HostFiles, NameTheSameHostsHoweverTheyAreDecorated) {
  EXPECT_PROPERTY([] {
    const std::vector<std::string> ends = {"\n",     "\r\n", "\r",    " # a, b\n",
                                           "\t\n\n", ", ",   "\nn0\n"};
    std::vector<std::string> names(Below(8) + 1);
    std::string text;
    for (size_t i = 0; i < names.size(); ++i)
      text += (names[i] = fmt::format("n{}", i)) + ends[Below(ends.size())];
    RC_ASSERT(HostsIn(text) == names);
    const absl::Status damaged = ParseHosts(Mangled(text)).status();
    RC_ASSERT((damaged.ok() || absl::IsInvalidArgument(damaged)));
  });
}

}  // namespace
}  // namespace gpuferry
