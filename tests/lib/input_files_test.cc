// Host files, saved runs, and other programs' output.

#include <absl/strings/str_replace.h>

#include <cmath>

#include "lib/analysis/import/import.h"
#include "lib/base/units.h"
#include "lib/connect/hosts_file.h"
#include "lib/model/json.h"
#include "lib/saved/saved_runs.h"
#include "tests/support/properties.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::IsEmpty;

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

std::vector<double> RatesIn(const std::string& text, const import::ImportOptions& options = {}) {
  const v1::Run run = Must(import::Import(text, options));
  std::vector<double> rates;
  for (const v1::Measurement& m : run.measurements()) rates.push_back(m.bytes_per_second());
  return rates;
}

// "0: 25" for 25 GB/s on GPU 0, and "0>1: 80" between GPUs.
std::vector<std::string> FiguresIn(const std::string& text) {
  const v1::Run run = Must(import::Import(text, {}));
  std::vector<std::string> figures;
  for (const v1::Measurement& m : run.measurements()) {
    figures.push_back(fmt::format("{}{}: {:g}", m.gpu(),
                                  m.has_peer_gpu() ? fmt::format(">{}", m.peer_gpu()) : "",
                                  m.bytes_per_second() / 1e9));
  }
  return figures;
}

std::vector<std::string> GpusIn(const std::string& text) {
  const v1::Run run = Must(import::Import(text, {}));
  std::vector<std::string> gpus;
  for (const v1::Device& device : run.environment().devices())
    gpus.push_back(fmt::format("{}: {}", device.index(), device.name()));
  return gpus;
}

// A line for each finding of that severity: its code and its message.
std::string FindingsIn(const std::string& text, v1::Severity severity,
                       const import::ImportOptions& options = {}) {
  const v1::Run run = Must(import::Import(text, options));
  std::string lines;
  for (const v1::Finding& finding : run.findings()) {
    if (finding.severity() == severity) lines += finding.code() + ": " + finding.message() + "\n";
  }
  return lines;
}

std::string WarningsIn(const std::string& text) { return FindingsIn(text, v1::SEVERITY_WARNING); }
std::string NotesIn(const std::string& text) { return FindingsIn(text, v1::SEVERITY_INFO); }

uint64_t SizeIn(const std::string& text, const import::ImportOptions& options = {}) {
  return Must(import::Import(text, options)).measurements(0).bytes();
}

std::string Replaced(const std::string& text, const char* from, const std::string& to) {
  return absl::StrReplaceAll(text, {{from, to}});
}

std::string Table(const char* direction, const char* rate, const char* memory = "PINNED") {
  return fmt::format(
      " {} Bandwidth, 1 Device(s)\n {} Memory Transfers\n"
      "   Transfer Size (Bytes)\tBandwidth(GB/s)\n   32000000\t\t\t{}\n\n",
      direction, memory, rate);
}

std::string ToGpu(const char* rate) { return Table("Host to Device", rate); }
std::string FromGpu(const char* rate) { return Table("Device to Host", rate); }

std::string BandwidthTestRun(const char* name, const std::string& results) {
  return fmt::format(
      "[CUDA Bandwidth Test] - Starting...\nRunning on...\n\n Device 0: {}\n Quick Mode\n\n{}"
      "Result = PASS\n",
      name, results);
}

std::string Csv(const char* copy, const char* rate, int gpus = 1) {
  return fmt::format(
      "bandwidthTest-{}, Bandwidth = {} GB/s, Time = 0.001 s, Size = 32000000 bytes, "
      "NumDevsUsed = {}\n",
      copy, rate, gpus);
}

std::string NvbandwidthTest(const char* name, const char* rows) {
  return fmt::format(
      "Running {0}.\nmemcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)\n   0   1\n{1}\n\n"
      "SUM {0} 99.00\n\n",
      name, rows);
}

std::string HostToDevice(const char* row = " 0  25.00  12.00") {
  return NvbandwidthTest("host_to_device_memcpy_ce", row);
}

std::string NvbandwidthRun(const std::string& tests, const char* host = "node1") {
  return fmt::format(
      "nvbandwidth Version: v0.8\n\nCUDA Runtime Version: 12080\nDriver Version: 570.1\n\n{}\n"
      "Device 0: A (00000000:01:00)\nDevice 1: A (00000000:02:00)\n\n{}"
      "NOTE: The reported results may vary.\n",
      host, tests);
}

// `test` and `root` go beside one good test.
std::string NvbandwidthJson(const std::string& test = "", const std::string& root = "") {
  return R"({"nvbandwidth": {)" + root + R"("version": "v0.5", "testcases": [)" + test +
         R"({"name": "host_to_device_memcpy_ce", "status": "Passed",
             "bandwidth_matrix": [["24.5"]]}]}})" +
         "\n";
}

TEST(Import, ReadsEachLayout) {
  EXPECT_THAT(RatesIn(kTable), ElementsAre(12.5e9, 350e9));
  EXPECT_THAT(RatesIn(kMatrix), ElementsAre(25e9, 12e9));
  EXPECT_THAT(RatesIn(kJson), ElementsAre(80e9, 81e9));
  EXPECT_EQ(Must(import::Import(kMatrix, {})).measurements(0).bytes(), 64 * kMiB);
  EXPECT_EQ(Must(import::Import(kJson, {})).measurements(0).bytes(), 512 * kMiB);
}

TEST(Import, SaysWhichMegabyteItAssumed) {
  EXPECT_THAT(RatesIn(kOldCsv), ElementsAre(5000 * 1024000.0));
  EXPECT_THAT(RatesIn(kOldCsv, {.megabyte = kMiB}), ElementsAre(5000 * 1048576.0));
  EXPECT_THAT(Must(import::Import(kOldCsv, {})).findings(0).message(), HasSubstr("1,024,000"));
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
  EXPECT_THAT(ErrorOf(import::Import(comma, {})), HasSubstr("line 6: '12,5'"));
  EXPECT_THAT(ErrorOf(import::Import("hello", {})), HasSubstr("no result"));
}

TEST(Import, RefusesATableThatHasLostItsDirectionOrMemory) {
  EXPECT_THAT(ErrorOf(import::Import(Replaced(kTable, "Device to Device Bandwidth", ""), {})),
              HasSubstr("lost the heading"));
  EXPECT_THAT(ErrorOf(import::Import(Replaced(kTable, "PINNED Memory Transfers", ""), {})),
              HasSubstr("pinned or pageable"));
}

TEST(Import, HasNoWarningForAWholeRunOrAnExcerpt) {
  for (const std::string& text :
       {BandwidthTestRun("A", ToGpu("12.0")), NvbandwidthRun(HostToDevice()), NvbandwidthJson(),
        ToGpu("12.0"), Csv("H2D-Pinned", "12.0"), HostToDevice(), std::string(kMatrix),
        "nvbandwidth Version: v0.8\nIndex, Name:\n" + NvbandwidthRun(HostToDevice())})
    EXPECT_THAT(WarningsIn(text), IsEmpty()) << text;
}

TEST(Import, KeepsTheFiguresBeforeWrongDataAndWarns) {
  const std::string text = "nvbandwidth Version: v0.7\n" + HostToDevice() +
                           "Running device_to_device_memcpy_read_ce.\n"
                           " Invalid value when checking the pattern at 0x1000\n";
  EXPECT_THAT(FiguresIn(text), ElementsAre("0: 25", "1: 12"));
  EXPECT_THAT(
      WarningsIn(text),
      AllOf(HasSubstr("import_failed: Line 10 reports that nvbandwidth stopped on wrong data"),
            HasSubstr("missing from device_to_device_memcpy_read_ce")));
}

TEST(Import, QuotesAFailureBeforeOrAfterTheFigures) {
  for (const std::string failure :
       {"Result = FAIL", "CUDA error at bandwidthTest.cu:1 code=719(cudaErrorLaunchFailure)",
        "cudaGetDeviceCount returned 802", "Not enough memory on host",
        "ERROR: Testcase x not found!", "[CUDA_ERROR_OUT_OF_MEMORY] out of memory",
        "NVML_ERROR: [Unknown]", "ASSERT in expression x in f() : a.cpp:1", "Aborted (core dumped)",
        "Killed", "job.sh: line 3: 4711 Killed ./a", "^C"}) {
    for (const std::string& run : {std::string(kTable), NvbandwidthJson()}) {
      EXPECT_THAT(WarningsIn(fmt::format("{}\n{}", failure, run)),
                  HasSubstr("a failure: '" + failure + "'"));
      EXPECT_THAT(WarningsIn(run + failure), HasSubstr("a failure: '" + failure + "'"));
    }
    EXPECT_THAT(ErrorOf(import::Import(failure, {})), HasSubstr(failure));
  }
}

TEST(Import, WarnsOfFailuresInJson) {
  EXPECT_THAT(WarningsIn(NvbandwidthJson("", R"("error": "[X] {lost}",)")),
              HasSubstr("a failure: '[X] {lost}'"));
  EXPECT_THAT(WarningsIn(NvbandwidthJson(R"({"name": "a", "status": "Error"},)")),
              HasSubstr("The test 'a' reports a failure"));
  EXPECT_THAT(
      WarningsIn(NvbandwidthJson(R"({"name": "a", "error": "when checking the pattern"},)")),
      HasSubstr("wrong data"));
  EXPECT_THAT(WarningsIn(NvbandwidthJson(R"({"name": "a", "status": "Running"},)")),
              HasSubstr("missing from a."));
}

TEST(Import, WarnsOfARateOfZeroUnlessItIsRounding) {
  EXPECT_THAT(WarningsIn(ToGpu("0.0")), HasSubstr("import_failed: The rate is 0 for h2d"));
  const std::string tiny = Replaced(ToGpu("0.0"), "32000000", "1000");
  EXPECT_THAT(WarningsIn(tiny), IsEmpty());
  EXPECT_THAT(NotesIn(tiny), HasSubstr("The rate is 0 for h2d"));
}

TEST(Import, NeverTakesACutRunForAWholeOneOrACutFigureForASmallOne) {
  const std::string peers =
      NvbandwidthTest("device_to_device_memcpy_write_ce", " 0  N/A  80.25\n 1  81.75  N/A");
  for (const auto& [whole, ending] :
       {std::pair(BandwidthTestRun("A", ToGpu("12.5") + FromGpu("13.5")), "Result"),
        std::pair(BandwidthTestRun("A", Csv("H2D-Paged", "12.5") + Csv("D2D", "700.5")), "Result"),
        std::pair(NvbandwidthRun(HostToDevice(" 0  25.25  12.75") + peers), "NOTE")}) {
    for (size_t length = 0; length <= whole.rfind(ending); ++length) {
      const std::string cut = whole.substr(0, length);
      if (!import::Import(cut, {}).ok()) continue;
      EXPECT_THAT(WarningsIn(cut), HasSubstr("import_incomplete")) << cut;
      EXPECT_THAT(FiguresIn(cut), testing::IsSubsetOf(FiguresIn(whole))) << cut;
    }
    EXPECT_THAT(WarningsIn(whole + whole.substr(0, whole.find('\n'))),
                HasSubstr("import_incomplete"));
  }
  EXPECT_THAT(ErrorOf(import::Import(NvbandwidthJson().substr(0, 60), {})), HasSubstr("cut short"));
}

TEST(Import, WarnsOfRowsThatAreMissingOrStray) {
  EXPECT_THAT(WarningsIn(NvbandwidthTest("device_to_device_memcpy_write_ce", " 0  N/A  80.00")),
              HasSubstr("missing from device_to_device_memcpy_write_ce"));
  EXPECT_THAT(WarningsIn(BandwidthTestRun("A", ToGpu("12.0") + "a log line\n 64000000 12.1\n")),
              HasSubstr("Line 13 looks like a row"));
  EXPECT_THAT(ErrorOf(import::Import(HostToDevice(" 0  25.00  12.00\n 1  25.00  12.00"), {})),
              HasSubstr("line 5: row 1 does not fit"));
}

TEST(Import, KeepsTwoGpusApartThatAreBothCalled0) {
  const std::string text =
      BandwidthTestRun("A", ToGpu("0.4") + FromGpu("0.5")) + BandwidthTestRun("B", ToGpu("12.1"));
  EXPECT_THAT(GpusIn(text), ElementsAre("0: A", "1: B"));
  EXPECT_THAT(FiguresIn(text), ElementsAre("0: 0.4", "0: 0.5", "1: 12.1"));
  EXPECT_THAT(WarningsIn(text), HasSubstr("import_gpu_renumbered"));
  const std::string real_1 = Replaced(BandwidthTestRun("C", ToGpu("6.0")), "Device 0", "Device 1");
  EXPECT_THAT(GpusIn(text + real_1), ElementsAre("0: A", "2: B", "1: C"));
}

TEST(Import, TakesARepeatedCaseForAnotherCardOfTheSameModel) {
  for (const std::string& text :
       {BandwidthTestRun("A", ToGpu("0.4")) + BandwidthTestRun("A", ToGpu("12.1")),
        ToGpu("0.4") + ToGpu("12.1"), Csv("H2D-Pinned", "0.4") + Csv("H2D-Pinned", "12.1"),
        Csv("D2D", "0.8") + Csv("D2D", "24.2")}) {
    EXPECT_THAT(FiguresIn(text), ElementsAre("0: 0.4", "1: 12.1")) << text;
    EXPECT_THAT(WarningsIn(text), HasSubstr("import_repeats")) << text;
  }
}

TEST(Import, TellsCardsApartByHostAddressAndVisibleDevices) {
  for (const auto& [first, second] :
       {std::pair("me@a:~$ ./bandwidthTest\n", "me@b:~$ ./bandwidthTest\n"),
        std::pair("ssh a bandwidthTest\n", "ssh b bandwidthTest\n"),
        std::pair("$ ./bandwidthTest\n", "$ CUDA_VISIBLE_DEVICES=1 ./bandwidthTest\n"),
        std::pair("a: ", "b: ")}) {
    EXPECT_THAT(FiguresIn(first + Csv("H2D-Pinned", "1.0") + second + Csv("D2H-Pinned", "2.0")),
                ElementsAre("0: 1", "1: 2"))
        << second;
  }
  const std::string first = NvbandwidthRun(HostToDevice());
  const std::string back = NvbandwidthTest("device_to_host_memcpy_ce", " 0  5.00  6.00");
  EXPECT_THAT(FiguresIn(first + NvbandwidthRun(back, "node2")),
              ElementsAre("0: 25", "1: 12", "2: 5", "3: 6"));
  EXPECT_THAT(FiguresIn(first + Replaced(NvbandwidthRun(back), ":02:", ":03:")),
              ElementsAre("0: 25", "1: 12", "0: 5", "2: 6"));
}

TEST(Import, NamesTheFigureThatALaterRunOfTheSameCardReplaces) {
  const std::string text =
      NvbandwidthRun(HostToDevice()) + NvbandwidthRun(HostToDevice(" 0  25.00  24.00"));
  EXPECT_THAT(FiguresIn(text), ElementsAre("0: 25", "1: 24"));
  EXPECT_THAT(WarningsIn(text), HasSubstr("on GPU 1, the later 24.0 GB/s replaced 12.0 GB/s"));
}

TEST(Import, JoinsRunsOfDifferentCasesAndSaysSo) {
  const std::string within = Table("Device to Device", "700.0");
  const std::string text =
      BandwidthTestRun("A", ToGpu("12.0") + within) +
      BandwidthTestRun("A", Table("Host to Device", "5.0", "PAGEABLE") + within);
  EXPECT_THAT(FiguresIn(text), ElementsAre("0: 12", "0: 5", "0: 350"));
  EXPECT_THAT(NotesIn(text), HasSubstr("import_gpu_assumed"));
}

TEST(Import, ReadsBothProgramsAndSeveralDocumentsFromOneText) {
  const std::string text = BandwidthTestRun("A", ToGpu("11.0")) + NvbandwidthRun(HostToDevice());
  EXPECT_THAT(FiguresIn(text), ElementsAre("0: 11", "0: 25", "1: 12"));
  EXPECT_EQ(Must(import::Import(text, {})).imported_from(), "bandwidthTest and nvbandwidth");
  EXPECT_THAT(RatesIn(kJson + NvbandwidthJson()), ElementsAre(80e9, 81e9, 24.5e9));
}

TEST(Import, RefusesASumOverAnyNumberOfGpus) {
  for (const std::string& sum :
       {Csv("H2D-Pinned", "190.4", 2), Csv("H2D-Pinned", "190.4", 16),
        Replaced(kTable, "1 Device(s)", "10 Device(s)"),
        "Device 0: A\nDevice 1: A\n" + Replaced(Csv("D2D", "9.0"), ", NumDevsUsed = 1", "")})
    EXPECT_THAT(ErrorOf(import::Import(sum, {})), HasSubstr("a sum over several GPUs")) << sum;
}

TEST(Import, FindsJsonAmongLinesWithBraces) {
  EXPECT_THAT(RatesIn("WARNING: {log} is locked\n" + NvbandwidthJson() + "WARNING: no {log}\n"),
              ElementsAre(24.5e9));
}

TEST(Import, NamesAGpuOnlyFromItsOwnProgramsList) {
  for (const char* other :
       {"GPU Device 0: \"Ampere\" with compute capability 8.6\n", "Device 0: B\n"})
    EXPECT_THAT(GpusIn(BandwidthTestRun("A 100", ToGpu("2.5")) + other), ElementsAre("0: A 100"));
  const std::string verbose =
      Replaced(HostToDevice(), "memcpy CE", "\tSample 0: Host -> Device 0: 25.00 GB/s\nmemcpy CE");
  EXPECT_THAT(GpusIn(NvbandwidthRun(verbose)), ElementsAre("0: A", "1: A"));
}

TEST(Import, HasPeerWritesGoFromTheRowAndReadsToIt) {
  const std::string read =
      NvbandwidthTest("device_to_device_memcpy_read_ce", " 0  N/A  25.10\n 1  24.20  N/A");
  const std::string write =
      NvbandwidthTest("device_to_device_memcpy_write_ce", " 0  0.00  80.00\n 1  81.00  0.00");
  EXPECT_THAT(FiguresIn(read), ElementsAre("0>1: 24.2", "1>0: 25.1"));
  EXPECT_THAT(NotesIn(read), HasSubstr("import_peer_read"));
  EXPECT_THAT(FiguresIn(read + write), ElementsAre("0>1: 80", "1>0: 81"));
  EXPECT_THAT(NotesIn(read + write), HasSubstr("device_to_device_memcpy_read_ce was left out"));
}

TEST(Import, NamesWhatItLeavesOut) {
  const std::string others = NvbandwidthTest("host_device_latency_sm", " 0  700.00  710.00") +
                             NvbandwidthTest("multinode_bisect_write_ce", "0->1  700.00") +
                             "Waived: \nWaiving all_to_one_read_ce.\n";
  const auto names_all =
      AllOf(HasSubstr("host_device_latency_sm and multinode_bisect_write_ce"),
            HasSubstr("waived tests that it does not name and all_to_one_read_ce"));
  EXPECT_THAT(NotesIn(NvbandwidthRun(HostToDevice() + others)), names_all);
  EXPECT_THAT(ErrorOf(import::Import(NvbandwidthRun(others), {})), names_all);
  EXPECT_THAT(NotesIn(kJson), HasSubstr("waived device_to_host_memcpy_sm"));
  EXPECT_THAT(NotesIn(HostToDevice(" 0  N/A  12.00")),
              HasSubstr("N/A in host_to_device_memcpy_ce"));
}

TEST(Import, TakesAMatrixsTestFromItsSumIfThatIsAllThereIs) {
  const std::string bare = Replaced(HostToDevice(), "Running host_to_device_memcpy_ce.", "");
  EXPECT_THAT(FiguresIn(bare), ElementsAre("0: 25", "1: 12"));
  EXPECT_THAT(WarningsIn(bare + Replaced(bare, "SUM", "")), HasSubstr("names no test"));
}

TEST(Import, TakesTheBufferSizeFromTheCommandLine) {
  for (const std::string command :
       {"$ ./nvbandwidth -t host_to_device_memcpy_ce -b 2048",
        "me@a:~/nvbandwidth$ nvbandwidth -b2048",
        "mpirun -n 1 /opt/nvbandwidth --bufferSize=2048 | tee log", "nvbandwidth --buf 2048",
        "C:\\>nvbandwidth.exe -vb 2048", "nvbandwidth -i 3 \\\n  --bufferSize 2048"}) {
    EXPECT_EQ(SizeIn(command + "\n" + kMatrix), 2 * kGiB) << command;
    EXPECT_EQ(SizeIn(command + "\n" + NvbandwidthJson()), 2 * kGiB) << command;
  }
  EXPECT_EQ(SizeIn(std::string("nvbandwidth | cut -b 9\n") + kMatrix), 64 * kMiB);
  EXPECT_EQ(SizeIn(Replaced(kMatrix, "v0.5", "v0.10.0")), 512 * kMiB);
}

TEST(Import, WarnsWhereTheTextSpeaksAgainstTheBufferSize) {
  const std::string run = NvbandwidthRun(HostToDevice());
  const std::string notice = "NOTE: This is smaller than the default buffer size.";
  for (const std::string& text :
       {"nvbandwidth -b $SIZE\n" + run, fmt::format("nvbandwidth -b 64\n{0}{0}", run),
        NvbandwidthRun(notice + "\n" + HostToDevice()),
        NvbandwidthJson("", R"("warning": ")" + notice + "\",")})
    EXPECT_THAT(WarningsIn(text), HasSubstr("import_buffer_size")) << text;
  const import::ImportOptions options = {.buffer_bytes = kMiB};
  EXPECT_EQ(SizeIn("nvbandwidth -b 64\n" + run, options), kMiB);
  EXPECT_THAT(FindingsIn("nvbandwidth -b 64\n" + run, v1::SEVERITY_WARNING, options),
              HasSubstr("replaced the 64 MiB"));
}

TEST(Import, TakesAnUnlistedGpuFromTheCommandLineOrSaysThatItAssumedOne) {
  const std::string csv = Csv("H2D-Pinned", "12.0");
  EXPECT_THAT(FiguresIn("$ bandwidthTest --csv --device=3 | grep H2D\n" + csv +
                        "$ bandwidthTest --device 5 --csv\n" + csv),
              ElementsAre("3: 12", "5: 12"));
  EXPECT_THAT(FiguresIn("$ bandwidthTest --device=3\n" + BandwidthTestRun("A", csv)),
              ElementsAre("0: 12"));
  EXPECT_THAT(NotesIn(csv), HasSubstr("import_gpu_assumed"));
  EXPECT_EQ(Must(import::Import("bandwidthTest --cputiming\n" + csv, {})).measurements(0).clock(),
            v1::CLOCK_HOST);
}

std::string Repeated(const std::string& text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Import, CountsTheFailuresThatItDoesNotQuote) {
  EXPECT_THAT(WarningsIn(kTable + Repeated("Killed\n", 1008)), HasSubstr("And 1,000 more"));
}

TEST(Import, RefusesWhatIsBeyondItsLimits) {
  const auto nested = [](size_t levels) {
    return NvbandwidthJson("",
                           "\"a\": " + Repeated("[", levels - 2) + Repeated("]", levels - 2) + ",");
  };
  EXPECT_THAT(RatesIn(nested(import::kMostImportJsonDepth)), ElementsAre(24.5e9));
  std::string gpus = "nvbandwidth Version: v0.8\n";
  for (size_t i = 0; i <= import::kMostImportGpus; ++i) gpus += fmt::format("Device {}: A\n", i);
  for (const auto& [text, limit] : std::vector<std::pair<std::string, const char*>>{
           {nested(import::kMostImportJsonDepth + 1), "16 levels of JSON"},
           {NvbandwidthJson(Repeated("1,", import::kMostImportJsonValues)),
            "1,000,000 JSON values"},
           {std::string(import::kMostImportBytes + 1, ' '), "32 MiB"},
           {Repeated("a ", import::kMostImportWords + 1), "4,000,000 words"},
           {ToGpu("1.0") + Repeated("1 1.0\n", import::kMostImportFigures), "250,000 figures"},
           {gpus, "250,000 GPUs"}})
    EXPECT_THAT(ErrorOf(import::Import(text, {})), HasSubstr(limit));
}

TEST(Import, GivesARunThatCanBeSavedOrAnError) {
  EXPECT_PROPERTY([] {
    for (const std::string& valid : std::vector<std::string>{
             kTable, kOldCsv, kMatrix, kJson,
             "nvbandwidth -b 8 \\\n" + NvbandwidthRun(HostToDevice()) + kTable + kTable + kJson}) {
      const absl::StatusOr<v1::Run> run = import::Import(Mangled(valid), {});
      RC_ASSERT((run.ok() ? saved::ParseSavedRun(ToJson(*run, JsonLayout::kIndented)).ok()
                          : absl::IsInvalidArgument(run.status())));
    }
  });
}

TEST(SavedRuns, FromALaterReleaseOpen) {
  EXPECT_EQ(
      Must(saved::ParseSavedRun(R"({"id": "r1", "state": "RUN_STATE_SUCCEEDED", "later": 1})"))
          .id(),
      "r1");
}

TEST(SavedRuns, MayHaveASpaceInTheirTimes) {
  const char* saved =
      R"({"id": "r", "state": "RUN_STATE_FAILED", "end_time": "1970-01-02 00:00:01Z"})";
  EXPECT_EQ(Must(saved::ParseSavedRun(saved)).end_time().seconds(), 86401);
}

TEST(SavedRuns, WithAGapInTheirEventsAreRefused) {
  EXPECT_THAT(ErrorOf(saved::ParseSavedRun("{\"run_id\": \"r\", \"sequence\": 1, \"queued\": "
                                           "{}}\n{\"run_id\": \"r\", \"sequence\": 3}")),
              HasSubstr("event 3 follows event 1"));
}

TEST(SavedRuns, AreNeverReadInPart) {
  const std::string saved = ToJson(Must(import::Import(kTable, {})), JsonLayout::kIndented);
  EXPECT_PROPERTY([&] {
    RC_ASSERT(!saved::ParseSavedRun(saved.substr(0, Below(saved.size() - 1))).ok());
    const v1::Run run = saved::ParseSavedRun(Mangled(saved)).value_or(v1::Run());
    for (const v1::Measurement& m : run.measurements()) RC_ASSERT(m.median_seconds() > 0);
  });
}

TEST(SavedRuns, GetDistinctNamesWithinTheirFolder) {
  EXPECT_PROPERTY([](const std::string& host) {
    const std::string other = Mangled(host);
    RC_ASSERT(saved::FileNameFor("../" + host).find('/') == std::string::npos);
    RC_ASSERT((saved::FileNameFor(host) == saved::FileNameFor(other)) == (host == other));
  });
}

std::vector<std::string> HostsIn(const std::string& text) {
  std::vector<std::string> names;
  for (const connect::Target& target : Must(connect::ParseHosts(text)))
    names.push_back(target.name);
  return names;
}

TEST(HostFiles, AreReadAsPeopleKeepThem) {
  EXPECT_THAT(HostsIn("\xEF\xBB\xBFhost\r\n# rack\r\n[gpus]\r\na slots=8\r\n\r\nA:7461 # "
                      "again\r\nssh://me@b\r\n[::1]"),
              ElementsAre("a", "ssh://me@b", "[::1]"));
  EXPECT_THAT(ErrorOf(connect::ParseHosts("a\nb c")), HasSubstr("line 2"));
  EXPECT_THAT(ErrorOf(connect::ParseHosts("# none")), HasSubstr("no host"));
}

TEST(HostFiles, GiveATablesHostsAndNoOtherColumn) {
  for (const char* table : {"host,zone\na,east\nb,west\n", "Zone;Hostname\r\neast;a\r\nwest;b\r\n",
                            "\"host\",\"note\"\n\"a\",\"rack 1, top\"\n,\nb,\n"})
    EXPECT_THAT(HostsIn(table), ElementsAre("a", "b")) << table;
  EXPECT_THAT(HostsIn("a,b,c"), ElementsAre("a", "b", "c"));
  EXPECT_THAT(ErrorOf(connect::ParseHosts("a,east\nb,west")),
              HasSubstr("no header says which column"));
  EXPECT_THAT(ErrorOf(connect::ParseHosts("Rack,\nhost,zone\na,east")),
              HasSubstr("line 2: it is a header"));
  EXPECT_THAT(ErrorOf(connect::ParseHosts("host,port\na,1")), HasSubstr("several columns"));
  EXPECT_THAT(ErrorOf(connect::ParseHosts("note,host\n\"x, y\",a")),
              HasSubstr("line 2: it has 3 cells"));
}

TEST(HostFiles, GiveAnInventorysHostsAtTheirAddresses) {
  const std::vector<connect::Target> targets = Must(
      connect::ParseHosts("[all]\na\nb\n[gpu]\na ansible_host=192.0.2.1\n[gpu:vars]\nuser = me\n"
                          "[cluster:children]\ngpu\n"));
  ASSERT_EQ(targets.size(), 2U);
  EXPECT_EQ(targets[0].name + " " + targets[0].address.host, "a 192.0.2.1");
  EXPECT_EQ(targets[1].name + " " + targets[1].address.host, "b b");
}

TEST(HostFiles, NameTheSameHostsHoweverTheyAreDecorated) {
  EXPECT_PROPERTY([] {
    const std::vector<std::string> ends = {"\n",     "\r\n", "\r",    " # a, b\n",
                                           "\t\n\n", ", ",   "\nn0\n"};
    std::vector<std::string> names(Below(8) + 1);
    // A line with one host shows that it is a list, and not a table.
    std::string text = "n0\n";
    for (size_t i = 0; i < names.size(); ++i)
      text += (names[i] = fmt::format("n{}", i)) + ends[Below(ends.size())];
    RC_ASSERT(HostsIn(text) == names);
    const absl::Status damaged = connect::ParseHosts(Mangled(text)).status();
    RC_ASSERT((damaged.ok() || absl::IsInvalidArgument(damaged)));
  });
}

}  // namespace
}  // namespace gpuferry
