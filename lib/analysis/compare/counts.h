// Cases of two runs that differ only in their numbers of streams or jobs.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry::compare {

// As CaseKey, but the same for any number of streams, and of jobs of one size.
std::string KeyWithoutCounts(const v1::Measurement& measurement);

// Whether the two did different amounts of work, and so have to be compared job for job.
bool DifferInJobs(const v1::Measurement& before, const v1::Measurement& after);

// The counts that the two specs set otherwise, as "streams" and "jobs".
std::vector<v1::Difference> CountDifferences(const v1::RunSpec& before, const v1::RunSpec& after);

// The case's name, with the counts that changed.
std::string DescribeAcrossCounts(const v1::Measurement& before, const v1::Measurement& after);

}  // namespace gpuferry::compare
