// What would explain a GPU's low figures.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/experiments/check/figures.h"
#include "server/experiments/core/warning_signs.h"

namespace gpuferry {

// A GPU fails below this share of its wiring's, its sibling's or its own usual bandwidth.
inline constexpr double kFailBelowShare = 0.65;

// Other work that slows a healthy GPU.
struct Contention {
  LikelyCause diagnosis;
  // The least share of its speed that it can have left the GPU.
  double share_left = 1;
  // If not, it is only possible.
  bool seen = true;
};

// On the GPU itself, on the host's memory, or on a GPU that shares a hop. `usual` may be null.
std::optional<Contention> FindContention(const v1::Device& device, const v1::UsualLevel* usual);

// From the extra measurements of a slow GPU.
std::optional<LikelyCause> FindWrongNode(const Evidence& evidence, const Figures& figures);
std::optional<LikelyCause> FindSlowCopyEngine(const v1::Device& device, const Figures& figures);

// Settings and load that can slow a link and often do not, in words.
std::vector<std::string> Suspects(const v1::Device& device);

// Gives a cause whose remedy is to reseat the card another, if a setting may be behind it.
LikelyCause WithSuspectSetting(LikelyCause cause, const v1::Device& device);

// Says so if the host's memory or CPUs were busy, whether or not that cost the GPU anything.
void ExplainHostLoad(const v1::Device& device, const v1::UsualLevel* usual, Findings& findings);

}  // namespace gpuferry
