// Two runs, case by case.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry::compare {

inline constexpr double kDefaultThreshold = 0.05;

// Compares the cases that both runs have. One is slower if its change is beyond its uncertainty and
// at least `threshold`. Refuses a simulated run beside a real one, and runs with nothing in common.
absl::StatusOr<v1::Comparison> Compare(const v1::Run& before, const v1::Run& after,
                                       double threshold);

// What is not the same on two machines, for those facts that both know.
std::vector<v1::Difference> Differences(const v1::Environment& before,
                                        const v1::Environment& after);

// Whether some card, by its UUID, is in both.
bool ShareGpu(const v1::Environment& a, const v1::Environment& b);

// What a gain in speed amounts to. It and its `margin` of uncertainty are natural logarithms.
v1::Outcome OutcomeOf(double gain, double margin, double threshold);

// Whether a loss that is not proven is still more than ordinary noise. `deviation` is that of the
// gain on a healthy machine, and `among` counts the GPUs or pools that could have shown it.
bool IsBeyondNoise(double gain, double deviation, double threshold, size_t among);

// For `doubts`.
std::string UnprovenLoss(const std::string& case_name, double change, const std::string& where);

absl::Status RefuseMixing();
// `what` has a later run in `before` than in `after`.
absl::Status RefuseOrder(const std::string& what);

// Whether it has figures that can be compared with another run's.
bool IsComparable(const v1::Measurement& measurement);

// Whether other work may have slowed it, by its own mark or by its check's verdict.
bool WasDisturbed(const v1::Run& run, const v1::Measurement& measurement);

// Adds findings and doubts. `counterparts` gives the number in `before` of each GPU of `after`.
void CompareEvidence(const v1::Run& before, const v1::Run& after,
                     const std::map<uint32_t, uint32_t>& counterparts, v1::Comparison& comparison);

// As CaseKey, but the same for any number of streams, and of jobs of one size.
std::string KeyWithoutCounts(const v1::Measurement& measurement);

// Whether the two did different amounts of work, and so have to be compared job for job.
bool DifferInJobs(const v1::Measurement& before, const v1::Measurement& after);

// The counts that the two specs set otherwise, as "streams" and "jobs".
std::vector<v1::Difference> CountDifferences(const v1::RunSpec& before, const v1::RunSpec& after);

// The case's name, with the counts that changed.
std::string DescribeAcrossCounts(const v1::Measurement& before, const v1::Measurement& after);

// Whether either is a diagnosis. Two replays of one recording compare machines instead.
bool AreTwoPrograms(const v1::Run& before, const v1::Run& after);
// By their recorded times.
absl::StatusOr<v1::Comparison> ComparePrograms(const v1::Run& before, const v1::Run& after,
                                               double threshold);

}  // namespace gpuferry::compare
