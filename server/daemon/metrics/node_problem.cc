#include "server/daemon/metrics/node_problem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "lib/model/causes.h"
#include "lib/model/checks.h"

namespace gpuferry {
namespace {

const v1::Device& GpuOf(const v1::CheckRecord& check) { return check.environment().devices(0); }

// Failures come before warnings.
int RankOf(const v1::CheckRecord* check) {
  constexpr int kFirstWarning = 100;
  return (check->verdict() == v1::VERDICT_FAIL ? 0 : kFirstWarning) +
         SeverityRank(check->likely_cause());
}

// `checks` is not empty.
NodeProblem SumUp(std::vector<const v1::CheckRecord*> checks, bool needs_action) {
  std::ranges::stable_sort(checks, {}, RankOf);
  const v1::CheckRecord& worst = *checks.front();
  NodeProblem problem = {.needs_action = needs_action,
                         .verdict = worst.verdict(),
                         .cause = worst.likely_cause(),
                         .remedy = std::string(SummaryOf(worst.likely_cause()).remedy),
                         .rank = RankOf(&worst),
                         .since_unix_seconds = INT64_MAX};
  std::vector<std::string_view> causes;
  for (const v1::CheckRecord* check : checks) {
    problem.gpus.insert(GpuOf(*check).index());
    const std::string_view words = SummaryOf(check->likely_cause()).words;
    if (std::ranges::count(causes, words) == 0) causes.push_back(words);
    const auto& since = check->has_bad_since_time() ? check->bad_since_time() : check->time();
    problem.since_unix_seconds = std::min(problem.since_unix_seconds, since.seconds());
  }
  problem.words = fmt::format("{}", fmt::join(causes, "; "));
  return problem;
}

}  // namespace

std::optional<NodeProblem> ProblemOfNode(const worker::v1::Inventory& inventory,
                                         const std::vector<v1::CheckRecord>& checks) {
  std::vector<const v1::CheckRecord*> bad;
  std::vector<const v1::CheckRecord*> unjudged;
  for (const v1::CheckRecord& check : checks) {
    if (check.verdict() == v1::VERDICT_PASS) continue;
    (NeedsAction(check.verdict(), check.likely_cause()) ? bad : unjudged).push_back(&check);
  }
  if (!bad.empty()) return SumUp(bad, /*needs_action=*/true);

  NodeProblem unusable = {.words = "GPU cannot be used", .remedy = "see 'gpuferry devices'"};
  NodeProblem unchecked = {.words = "never checked", .remedy = "check it when idle"};
  bool any_usable = false;
  for (const v1::Device& gpu : inventory.environment().devices()) {
    // Hiding a GPU is a choice.
    if (IsHidden(gpu)) continue;
    const auto is_its = [&](const auto& check) { return GpuOf(check).uuid() == gpu.uuid(); };
    if (gpu.has_problem()) unusable.gpus.insert(gpu.index());
    if (std::ranges::none_of(checks, is_its)) unchecked.gpus.insert(gpu.index());
    any_usable = any_usable || !gpu.has_problem();
  }
  if (inventory.has_problem() || !any_usable) unusable.words = "no usable GPU";
  if (inventory.has_problem() || !any_usable || !unusable.gpus.empty()) return unusable;
  if (!unjudged.empty()) return SumUp(unjudged, /*needs_action=*/false);
  return unchecked.gpus.empty() ? std::nullopt : std::optional(unchecked);
}

}  // namespace gpuferry
