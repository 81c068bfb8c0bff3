#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "lib/analysis/compare/compare.h"
#include "lib/model/fixes.h"

namespace gpuferry::compare {
namespace {

// A step is a pattern in the GPU's work, so an edit can make it stand for more or less of the loop.
// Then both its launches and their time change, which a faster kernel or a graph does not do.
bool IsMoreWork(const v1::TimeSplit& one, const v1::TimeSplit& other) {
  constexpr double kFactor = 1.5;
  const bool counted = one.has_launches() && other.has_launches();
  return one.kernel_seconds() > kFactor * other.kernel_seconds() &&
         (!counted || one.launches() > kFactor * other.launches());
}

}  // namespace

bool AreTwoPrograms(const v1::Run& before, const v1::Run& after) {
  const bool one_replayed_twice =
      !before.measurements().empty() && !after.measurements().empty() &&
      google::protobuf::util::MessageDifferencer::Equals(before.spec().replay().profile(),
                                                         after.spec().replay().profile());
  return (TimeSplitOf(before) || TimeSplitOf(after)) && !one_replayed_twice;
}

absl::StatusOr<v1::Comparison> ComparePrograms(const v1::Run& before, const v1::Run& after,
                                               double threshold) {
  const std::optional<v1::TimeSplit> was = TimeSplitOf(before);
  const std::optional<v1::TimeSplit> is = TimeSplitOf(after);
  if (!was || !is) {
    return WithHint(BadInput("only the {} is a trace or a diagnosis", was ? "first" : "second"),
                    "a daemon does not store a diagnosis: save it with 'diagnose --format json'");
  }
  v1::Comparison comparison;
  comparison.set_before(before.id());
  comparison.set_after(after.id());
  comparison.set_threshold(threshold);
  *comparison.mutable_before_split() = *was;
  *comparison.mutable_after_split() = *is;
  for (const v1::Run* run : {&before, &after}) {
    if (std::ranges::count(run->findings(), "incomplete_recording", &v1::Finding::code) > 0)
      comparison.add_doubts(
          fmt::format("the {} recording is incomplete", run == &before ? "first" : "second"));
  }
  if (was->one_step() != is->one_step()) {
    comparison.add_doubts(fmt::format("only the {} has a loop that speaks for it",
                                      was->one_step() ? "first" : "second"));
    return comparison;
  }
  if (is->one_step() && (IsMoreWork(*was, *is) || IsMoreWork(*is, *was))) {
    comparison.add_doubts("the two steps hold different amounts of work");
    return comparison;
  }
  v1::CaseChange& time = *comparison.add_cases();
  const double change = was->seconds() / is->seconds() - 1;
  time.set_name(is->one_step() ? "a step" : "the whole program");
  time.set_before_seconds(was->seconds());
  time.set_after_seconds(is->seconds());
  time.set_change(change);
  time.set_change_low(change);
  time.set_change_high(change);
  time.set_outcome(change <= -threshold  ? v1::OUTCOME_SLOWER
                   : change >= threshold ? v1::OUTCOME_FASTER
                                         : v1::OUTCOME_SAME);
  comparison.set_regression(time.outcome() == v1::OUTCOME_SLOWER);
  return comparison;
}

}  // namespace gpuferry::compare
