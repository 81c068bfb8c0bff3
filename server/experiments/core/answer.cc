#include "server/experiments/core/answer.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "lib/model/alike.h"
#include "lib/model/gpu_list.h"

namespace gpuferry {
namespace {

using Answers = std::map<uint32_t, Answer>;

Answer FirstFinding(const GpuOutcome& gpu) {
  for (const v1::Finding* finding : gpu.findings) {
    if (finding->severity() == v1::SEVERITY_INFO)
      return {{finding->message()}, {finding->values().begin(), finding->values().end()}};
  }
  return {{fmt::format("Measured {}, with nothing to compare them with.",
                       Counted(gpu.results.size(), "case"))}};
}

// The GPUs that are alike share a text. The largest group comes first.
std::string TextForSeveral(const Answers& answers, const std::string& ending) {
  size_t most = 0;
  for (const auto& [gpu, answer] : answers) most = std::max(most, answer.sentences.size());
  std::vector<GpuItem> items;
  std::vector<std::string> openings;
  std::vector<AlikeGroup> groups;
  for (size_t count = most; count > 0; --count) {
    items.clear();
    openings.clear();
    for (const auto& [gpu, answer] : answers) {
      const auto first =
          std::span(answer.sentences).first(std::min(count, answer.sentences.size()));
      openings.push_back(WithoutGpu(absl::StrJoin(first, " "), gpu));
      items.emplace_back(GpuItem{gpu}).Add(openings.back(), answer.values);
    }
    groups = GroupAlike(items);
    std::ranges::stable_sort(groups, std::greater(),
                             [](const AlikeGroup& group) { return group.gpus.size(); });
    std::string text;
    for (const AlikeGroup& group : groups) text += SayOnce(group, items, openings) + " ";
    if (FitsAnswer(Trim(text + ending))) return Trim(text + ending);
  }
  std::set<uint32_t> odd;
  for (size_t i = 1; i < groups.size(); ++i)
    odd.insert(groups[i].gpus.begin(), groups[i].gpus.end());
  const std::string differ =
      odd.empty() ? "" : fmt::format("{} differ{}. ", GpusInWords(odd), odd.size() > 1 ? "" : "s");
  return AnswerText({SayOnce(groups[0], items, openings)}, Trim(differ + ending));
}

std::map<std::string, double> ValuesOver(const Answers& answers) {
  std::map<std::string, std::vector<double>> by_name;
  for (const auto& [gpu, answer] : answers) {
    for (const auto& [name, value] : answer.values) {
      if (std::isfinite(value)) by_name[name].push_back(value);
    }
  }
  std::map<std::string, double> values;
  for (auto& [name, each] : by_name) {
    std::ranges::sort(each);
    values[name] = std::midpoint(each[(each.size() - 1) / 2], each[each.size() / 2]);
    if (answers.size() == 1) continue;
    values["min_" + name] = each.front();
    values["max_" + name] = each.back();
  }
  return values;
}

}  // namespace

std::vector<const v1::Finding*> GpuOutcome::All(const std::vector<std::string_view>& codes) const {
  std::vector<const v1::Finding*> found;
  for (const v1::Finding* finding : findings) {
    if (std::ranges::count(codes, finding->code()) > 0) found.push_back(finding);
  }
  return found;
}

const v1::Finding* GpuOutcome::First(std::string_view code) const {
  const std::vector<const v1::Finding*> found = All({code});
  return found.empty() ? nullptr : found.front();
}

Answer AnswerForEachGpu(const v1::Run& run, Answer (*answer)(const GpuOutcome& gpu)) {
  Answers answers;
  for (const Results& results : Results(run).GroupedBy({"gpu"})) {
    const uint32_t index = results.front().gpu();
    GpuOutcome gpu{run.spec(), results};
    for (const v1::Finding& finding : run.findings()) {
      if (finding.has_gpu() && finding.gpu() == index) gpu.findings.push_back(&finding);
    }
    answers[index] = answer(gpu);
    if (answers[index].sentences.empty()) answers[index] = FirstFinding(gpu);
    // A recipe asks one question.
    if (run.spec().has_recipe()) answers[index].sentences.resize(1);
  }
  if (answers.empty()) return {};
  const std::string warnings = WarningsInWords(run);
  return {{run.environment().devices_size() > 1
               ? TextForSeveral(answers, warnings)
               : AnswerText(answers.begin()->second.sentences, warnings)},
          ValuesOver(answers)};
}

Answer AnswerWithFirstFinding(const v1::Run& run) { return AnswerForEachGpu(run, FirstFinding); }

}  // namespace gpuferry
