#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>

#include "lib/analysis/compare/compare.h"
#include "lib/base/text.h"
#include "lib/model/cases.h"

namespace gpuferry::compare {
namespace {

std::string Listed(const google::protobuf::RepeatedField<uint32_t>& list, uint32_t one) {
  if (!list.empty()) return absl::StrJoin(list, ",");
  return one > 0 ? std::to_string(one) : "the default";
}

std::string StreamsOf(const v1::RunSpec& spec) {
  return spec.has_transfer() ? Listed(spec.transfer().stream_counts(), 1)
                             : Listed(spec.overlap().stream_counts(), spec.overlap().streams());
}

std::string JobsOf(const v1::RunSpec& spec) {
  return Listed(spec.overlap().job_counts(), spec.overlap().jobs());
}

}  // namespace

std::vector<v1::Difference> CountDifferences(const v1::RunSpec& before, const v1::RunSpec& after) {
  std::vector<v1::Difference> differences;
  if (before.experiment_case() != after.experiment_case()) return differences;
  for (const auto& [what, count] : {std::pair("streams", &StreamsOf), std::pair("jobs", &JobsOf)}) {
    if (count(before) == count(after)) continue;
    v1::Difference& difference = differences.emplace_back();
    difference.set_what(what);
    difference.set_before(count(before));
    difference.set_after(count(after));
  }
  return differences;
}

std::string KeyWithoutCounts(const v1::Measurement& measurement) {
  v1::Measurement one = measurement;
  // A search, advice and --chunks cut one problem into jobs, where a spec asks for more of them.
  if (one.experiment() == v1::EXPERIMENT_OVERLAP && !one.has_tuning() && !one.chunked() &&
      one.jobs() > 0) {
    one.set_elements(one.elements() / one.jobs());
    if (!one.has_phase()) one.set_bytes(one.bytes() / one.jobs());
    one.clear_jobs();
  }
  if (!one.has_tuning()) one.clear_streams();
  return CaseKey(one);
}

bool DifferInJobs(const v1::Measurement& before, const v1::Measurement& after) {
  return before.jobs() != after.jobs() && !after.has_phase();
}

std::string DescribeAcrossCounts(const v1::Measurement& before, const v1::Measurement& after) {
  const bool streams = before.streams() != after.streams();
  if (!streams && !DifferInJobs(before, after)) return DescribeCase(after);
  v1::Measurement plain = after;
  plain.clear_streams();
  if (DifferInJobs(before, after)) plain.set_bytes(after.bytes() / after.jobs());
  std::string name = DescribeCase(plain);
  if (DifferInJobs(before, after))
    name += fmt::format(" a job, {} to {}", before.jobs(), Counted(after.jobs(), "job"));
  if (streams) {
    name += fmt::format(", {} to {}", std::max(before.streams(), 1U),
                        Counted(std::max(after.streams(), 1U), "stream"));
  }
  return name;
}

}  // namespace gpuferry::compare
