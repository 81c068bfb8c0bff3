// Trouble that a GPU and its port report, whatever is being measured.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/experiments/core/evidence.h"

namespace gpuferry {

struct LikelyCause {
  v1::Cause cause = v1::CAUSE_UNSPECIFIED;
  // A clause for the verdict's sentence.
  std::string words;
  std::string advice;
  // The verdict that this cause gives, whatever the figures.
  v1::Verdict verdict = v1::VERDICT_WARN;
  v1::Setting suspect = v1::SETTING_UNSPECIFIED;
};

// Something that warrants a finding of its own and a warning, however fast the link is.
struct WarningSign {
  std::string code;
  LikelyCause diagnosis;
  // The evidence, which follows the diagnosis's words in that finding.
  std::string detail;
  std::map<std::string, double> values;
};

// Replays, AER errors and throttling, which the GPU and its port report.
std::vector<WarningSign> ReportedSigns(const Evidence& evidence);

// `with_advice` unless another finding gives the same.
FindingBuilder ExplainSign(const WarningSign& sign, bool with_advice, Findings& findings);

// For a run that gives no verdict: those signs, and a link that has lost lanes.
void ExplainHardware(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
