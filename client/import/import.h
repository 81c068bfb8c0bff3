// Reads the saved output of bandwidthTest and nvbandwidth into a Run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// What the output does not say. Each assumption that is made instead becomes a finding.
struct ImportOptions {
  // The bytes in an old bandwidthTest's "MB".
  std::optional<uint64_t> megabyte;
  // nvbandwidth's -b.
  std::optional<uint64_t> buffer_bytes;
};

absl::StatusOr<v1::Run> Import(const std::string& text, const ImportOptions& options);

// For the two readers: the run that is being filled.
class ImportedRun {
 public:
  explicit ImportedRun(v1::Run& run) : run_(run) {}

  v1::Run& run() const { return run_; }
  void NameGpu(uint32_t index, const std::string& name);
  // A later result for the same case replaces an earlier one.
  void Add(v1::Measurement label, double bytes_per_second);
  void AddFinding(const std::string& code, const std::string& message, const std::string& advice,
                  v1::Severity severity = v1::SEVERITY_INFO);

 private:
  v1::Run& run_;
};

// `lines` are trimmed, with single spaces.
absl::Status ImportBandwidthTest(const std::vector<std::string>& lines,
                                 const ImportOptions& options, ImportedRun& imported);
absl::Status ImportNvbandwidthText(const std::vector<std::string>& lines,
                                   const ImportOptions& options, ImportedRun& imported);
absl::Status ImportNvbandwidthJson(const std::string& json, const ImportOptions& options,
                                   ImportedRun& imported);

// The text between `before` and the next `after`, or to the end if `after` is empty or missing.
std::optional<std::string> Between(const std::string& line, std::string_view before,
                                   std::string_view after);

// A figure as these programs print it. A decimal comma is refused, not guessed at.
absl::StatusOr<double> ParseFigure(const std::string& text);

}  // namespace gpuferry
