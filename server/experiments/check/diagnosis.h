// What is wrong with a GPU, and what would explain its figures.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/experiments/check/figures.h"

namespace gpuferry {

// A GPU fails below this share of its wiring's, its sibling's or its own usual bandwidth.
inline constexpr double kFailBelowShare = 0.65;

struct LikelyCause {
  v1::Cause cause = v1::CAUSE_UNSPECIFIED;
  // A clause for the verdict's sentence.
  std::string words;
  std::string advice;
  // The verdict that this cause gives, whatever the figures.
  v1::Verdict verdict = v1::VERDICT_WARN;
};

// Other work that slows a healthy GPU.
struct Contention {
  LikelyCause diagnosis;
  // The least share of its speed that it can have left the GPU.
  double share_left = 1;
};

// Load on the host's memory, or on a GPU that shares a hop. `usual` may be null.
std::optional<Contention> FindContention(const v1::Device& device, const v1::UsualLevel* usual);

// From the extra measurements of a slow GPU.
std::optional<LikelyCause> FindWrongNode(const Evidence& evidence, const Figures& figures);
std::optional<LikelyCause> FindSlowCopyEngine(const v1::Device& device, const Figures& figures);

// Settings and load that can slow a link and often do not, in words.
std::vector<std::string> Suspects(const v1::Device& device);

// Says so if the host's memory or CPUs were busy, whether or not that cost the GPU anything.
void ExplainHostLoad(const v1::Device& device, const v1::UsualLevel* usual, Findings& findings);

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

// These two rest on figures, which another process can spoil.
std::optional<WarningSign> FindSlowDirection(const v1::Device& device, const Figures& figures);
std::optional<WarningSign> FindSlowPageable(const v1::Device& device, const Figures& figures);

}  // namespace gpuferry
