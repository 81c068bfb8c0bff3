// What the client and the daemon both say of profiles, fixes and frameworks.
#pragma once

#include <optional>
#include <string>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// The limits of a profile.
inline constexpr int kMostOperations = 10'000;
inline constexpr uint32_t kMostProfileStreams = 8;
inline constexpr double kLongestStepSeconds = 10;
inline constexpr uint64_t kMostCopyBytes = uint64_t{1} << 40;

// A copy up to this size costs more for its call than for its bytes.
inline constexpr uint64_t kSmallCopyBytes = 64 << 10;
// `gpuferry accelerate` leaves smaller copies alone.
inline constexpr uint64_t kSmallestAcceleratedBytes = 4 << 20;
// Up to this much of the host's time between two small copies counts as the second one's call.
inline constexpr double kCopyCallSeconds = 30e-6;

// Whether it is the replay of the profile as it is, without the profiler's cost.
bool IsUnchanged(const v1::Measurement& measurement);

// Whether the run is a replay that failed its self-check on that GPU, and so predicts nothing.
bool MissedItsRecording(const v1::Run& run, uint32_t gpu);

// Where the time goes, if the run is a diagnosis.
std::optional<v1::TimeSplit> TimeSplitOf(const v1::Run& run);
// From the finding "time_split" or "phases".
v1::TimeSplit TimeSplitOf(const v1::Finding& finding);

// The estimated cost of the profiler in one step.
double ProfilerSeconds(const v1::Profile& profile);

// Whether a program in that framework can make the fix.
bool Allows(v1::Framework framework, v1::Fix fix);

// Whether the fix's gain is only an upper bound, as it assumes data to be independent.
bool IsUpperBound(v1::Fix fix);
// The same, or as the profile rests on a guess.
bool IsUpperBound(v1::Fix fix, const v1::Profile& profile);

// "unchanged", "as recorded", or a fix's name and what it does, in a few words.
std::string NameOfCase(const v1::Measurement& replay);

// "step", or "pass" for a program without a loop.
std::string PassOf(const v1::Profile& profile);

// "82%", "5.7%" or "under 0.1%".
std::string ShareOfTime(double share);

// "PyTorch", or "CUDA C++".
std::string TitleOf(v1::Framework framework);

// NumPy asks for huge pages for its arrays, and PyTorch and malloc do not.
bool UsesHugePages(v1::Framework framework);

}  // namespace gpuferry
