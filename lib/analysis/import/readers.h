// Each program's reader, and the lines by which its output is recognised.
#pragma once

#include <string_view>

#include "lib/analysis/import/import.h"
#include "lib/analysis/import/imported_run.h"
#include "lib/analysis/import/outputs.h"

namespace gpuferry::import {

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
