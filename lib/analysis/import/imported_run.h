// Gathers the figures of every output, and decides which of them belong to one GPU.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/analysis/import/findings.h"
#include "lib/analysis/import/import.h"
#include "lib/analysis/import/outputs.h"
#include "lib/base/status.h"

namespace gpuferry::import {

// Where an output was made. A field that it does not tell is empty.
struct Origin {
  std::string host;
  // ShellCommand::numbering.
  std::string numbering;
  std::string driver_version;
  std::map<uint32_t, ListedGpu> gpus;
};

struct ImportedFigure {
  // The case, with the program's own GPU numbers.
  v1::Measurement label;
  double bytes_per_second = 0;
  // A peer copy that its destination issued. It is used only where the write is missing.
  bool is_peer_read = false;
};

class ImportedRun {
 public:
  // Starts an output. The reader fills in the result as it learns more.
  Origin& StartOutput(const ProgramOutput& output);
  absl::Status ListGpu(const ListedGpu& gpu);
  // Starts a series of figures that one invocation printed, in which no case repeats.
  void StartSeries(size_t line);
  absl::Status Add(ImportedFigure figure);

  ImportFindings& findings() { return findings_; }

  // The GPUs and measurements.
  v1::Run Assemble();

 private:
  struct Series {
    size_t line = 0;
    size_t origin = 0;
    std::vector<ImportedFigure> figures;
  };
  class Assembler;

  std::vector<Origin> origins_;
  std::vector<Series> series_;
  ImportFindings findings_;
  uint64_t figures_ = 0;
  uint64_t gpus_ = 0;
  uint32_t highest_index_ = 0;
};

// Each program's reader, and the lines by which its output is recognised.
bool IsBandwidthTestBanner(std::string_view line);
bool IsBandwidthTestResult(std::string_view line);
bool IsBandwidthTestEnding(std::string_view line);
absl::Status ReadBandwidthTest(const ProgramOutput& output, const ImportOptions& options,
                               ImportedRun& run);

bool IsNvbandwidthBanner(std::string_view line);
bool IsNvbandwidthResult(std::string_view line);
absl::Status ReadNvbandwidthJson(const ProgramOutput& output, const ImportOptions& options,
                                 ImportedRun& run);
absl::Status ReadNvbandwidthText(const ProgramOutput& output, const ImportOptions& options,
                                 ImportedRun& run);

}  // namespace gpuferry::import
