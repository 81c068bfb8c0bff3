#pragma once

#include <map>

#include "server/experiments/check/diagnosis.h"

namespace gpuferry {

// Something that warrants a finding of its own and a warning, however fast the link is.
struct WarningSign {
  std::string code;
  LikelyCause diagnosis;
  // What shows it, to follow the diagnosis's words in that finding.
  std::string detail;
  std::map<std::string, double> values;
};

// Replays, AER errors and throttling, which the GPU and its port report.
std::vector<WarningSign> ReportedSigns(const Evidence& evidence);

// These two rest on figures, which another process can spoil.
std::optional<WarningSign> FindSlowDirection(const v1::Device& device, const Figures& figures);
std::optional<WarningSign> FindSlowPageable(const v1::Device& device, const Figures& figures);

}  // namespace gpuferry
