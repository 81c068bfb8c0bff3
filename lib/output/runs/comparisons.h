// Two runs compared, for people to read.
#pragma once

#include <set>

#include "gpuferry/v1/comparison.pb.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

Document DocumentOf(const v1::Comparison& comparison, const LayoutLimits& limits);

// One case on all the GPUs where it had the same outcome.
struct MergedChange {
  std::set<uint32_t> gpus;
  // That of the median GPU, and the least and greatest change.
  const v1::CaseChange* typical = nullptr;
  double least = 0;
  double most = 0;
};

// Regressions come first, and then other changes.
std::vector<MergedChange> MergeChanges(const v1::Comparison& comparison);

// The sentences for a comparison that has doubts: what they are, and what would settle them.
template <typename Message>
std::vector<Cell> DoubtsOf(const Message& message) {
  if (message.doubts().empty()) return {};
  const bool unproven = message.has_hosts_to_settle();
  return {{fmt::format("{} tell whether anything {}got slower: {}.",
                       unproven ? "Not enough to" : "Cannot", message.regression() ? "else " : "",
                       SomeInWords({message.doubts().begin(), message.doubts().end()}, 2)),
           Colour::kYellow},
          unproven
              ? fmt::format("To settle it, measure again: noise does not repeat. Folders of {} "
                            "hosts would prove such a loss.",
                            message.hosts_to_settle())
              : "To settle it, compare two whole measurements of the same idle GPUs."};
}

// A change past the threshold that is ordinary is "within noise", and not "same".
Cell OutcomeCell(v1::Outcome outcome, double change, double threshold);
Cell VerdictCell(v1::Verdict verdict);
// For a comparison that has time splits.
Document DocumentOfPrograms(const v1::Comparison& comparison);

}  // namespace gpuferry::output
