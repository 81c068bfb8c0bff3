#include "lib/output/runs/run_summary.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include "lib/base/text.h"
#include "lib/model/alike.h"
#include "lib/model/answers.h"
#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

std::string WhatBecameOf(const v1::Run& run) {
  const std::string measured = Counted(run.measurements_size(), "measurement");
  const std::string why = run.error().message().empty() ? "" : ": " + run.error().message();
  switch (run.state()) {
    case v1::RUN_STATE_QUEUED:
      return "The run is queued, and has no answer yet.";
    case v1::RUN_STATE_RUNNING:
      return fmt::format("The run is still going, with {} so far.", measured);
    case v1::RUN_STATE_CANCELLED:
    case v1::RUN_STATE_INTERRUPTED:
      return fmt::format("The run was {} after {}.", NameOf(run.state()), measured);
    case v1::RUN_STATE_BUSY:
      return fmt::format("The run has no answer, since the GPU was busy{}.", why);
    case v1::RUN_STATE_FAILED:
      return fmt::format("The run failed{}.", why);
    default:
      return fmt::format("The run has {}.", measured);
  }
}

std::string OpeningText(const v1::Run& run) {
  if (const v1::Finding* answer = FindAnswer(run)) return answer->message();
  if (run.has_imported_from()) {
    const std::vector<std::string> figures = WhatWasImported(run);
    return AnswerText(figures.empty() ? std::vector{WhatBecameOf(run)} : figures,
                      WarningsInWords(run));
  }
  const bool succeeded = run.state() == v1::RUN_STATE_SUCCEEDED;
  std::vector<std::string> sentences;
  if (!succeeded) sentences.push_back(WhatBecameOf(run));
  if (run.has_verdict()) {
    std::ranges::copy(AnswerCheck(run).sentences, std::back_inserter(sentences));
  } else if (const auto findings = MergedFindingsOf(run); succeeded && !findings.empty()) {
    sentences.push_back(findings.front().note.text);
  }
  return sentences.empty() ? WhatBecameOf(run) : AnswerText(sentences);
}

Cell TagOf(const v1::Finding& finding) {
  const bool verdict = finding.has_verdict();
  if (finding.severity() == v1::SEVERITY_FAILURE)
    return {verdict ? "fail" : "failure", Colour::kRed};
  if (finding.severity() == v1::SEVERITY_WARNING)
    return {verdict ? "warn" : "warning", Colour::kYellow};
  return {verdict ? "pass" : "", Colour::kGreen};
}

// Findings are alike by their fields. One without figures has only its words to go by.
GpuItem ItemOf(const v1::Finding& finding, const std::string& sentence) {
  std::map<std::string, std::string> subject(finding.subject().begin(), finding.subject().end());
  GpuItem item{.gpu = finding.gpu(), .recurs = subject.contains("peer_gpu")};
  bool has_place = false;
  // These say where the GPU is, and so always differ.
  for (const char* name : {"pci_bus_id", "uuid", "peer_gpu", "peers", "shared_with"})
    has_place = subject.erase(name) > 0 || has_place;
  item.key = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", finding.code(), int{finding.severity()},
                         int{finding.likely_cause()}, finding.advice(), finding.sketch(),
                         absl::StrJoin(subject, "\n", absl::PairFormatter("=")));
  if (!finding.has_gpu() || (finding.values().empty() && !has_place)) item.key += "\n" + sentence;
  item.Add(sentence, {finding.values().begin(), finding.values().end()});
  return item;
}

// What tells a group's findings apart: each card's address, or each pair of GPUs.
std::string RemarkOn(const AlikeGroup& group, const std::vector<const v1::Finding*>& findings) {
  std::vector<std::string> each;
  for (const size_t member : group.members) {
    const v1::Finding& finding = *findings[member];
    if (const std::string peer = SubjectOf(finding, "peer_gpu"); !peer.empty())
      each.push_back(fmt::format("GPU {} to {}", finding.gpu(), peer));
    if (const std::string address = SubjectOf(finding, "pci_bus_id"); !address.empty())
      each.push_back(fmt::format("GPU {} at {}", finding.gpu(), address));
  }
  return each.size() < 2 ? "" : "This holds for " + ListInWords(each) + ".";
}

// Within a severity, each GPU's first finding comes before any GPU's second.
std::vector<const v1::Finding*> WorstFirst(const v1::Run& run) {
  std::multimap<std::tuple<int, bool, int, size_t>, const v1::Finding*> ranked;
  std::map<std::pair<uint32_t, int>, size_t> seen;
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == kAnswerCode) continue;
    const int severity = std::max<int>(finding.severity(), v1::SEVERITY_INFO);
    ranked.emplace(
        std::tuple(-severity, !finding.has_verdict(), SeverityRank(finding.likely_cause()),
                   seen[{finding.gpu(), severity}]++),
        &finding);
  }
  std::vector<const v1::Finding*> findings;
  findings.reserve(ranked.size());
  for (const auto& [rank, finding] : ranked) findings.push_back(finding);
  return findings;
}

}  // namespace

Cell OpeningOf(const v1::Run& run) {
  Colour colour = Colour::kBold;
  if (run.verdict() == v1::VERDICT_WARN) colour = Colour::kYellow;
  if (run.verdict() == v1::VERDICT_FAIL || run.state() == v1::RUN_STATE_FAILED ||
      std::ranges::any_of(run.findings(), IsUnmetDemand))
    colour = Colour::kRed;
  return {OpeningText(run), colour};
}

std::vector<MergedFinding> MergeFindings(const std::vector<const v1::Finding*>& findings,
                                         bool several_gpus, bool merge) {
  std::vector<std::string> sentences;
  std::vector<GpuItem> items;
  for (const v1::Finding* finding : findings) {
    // A group's remark has each address.
    const std::string address = fmt::format(" (at {})", SubjectOf(*finding, "pci_bus_id"));
    sentences.push_back(
        WithoutGpu(absl::StrReplaceAll(finding->message(), {{address, ""}}), finding->gpu()));
    items.push_back(ItemOf(*finding, sentences.back()));
    if (!merge) items.back().key += sentences.back();
  }
  std::vector<MergedFinding> all;
  for (const AlikeGroup& group : GroupAlike(items)) {
    const v1::Finding& first = *findings[group.members.front()];
    const bool name_gpus =
        group.members.size() > 1 || (several_gpus && first.subject().count("pci_bus_id") == 0);
    Note note(first.has_gpu() && name_gpus ? SayOnce(group, items, sentences) : first.message());
    note.tag = TagOf(first);
    note.remark = RemarkOn(group, findings);
    note.advice = first.advice();
    note.code = first.sketch();
    const bool essential = first.severity() >= v1::SEVERITY_WARNING || first.has_verdict();
    all.push_back({note, first.code(), essential});
  }
  return all;
}

std::vector<MergedFinding> MergedFindingsOf(const v1::Run& run, bool merge) {
  const bool several_gpus = run.environment().devices_size() > 1;
  std::vector<MergedFinding> all = MergeFindings(WorstFirst(run), several_gpus, merge);
  const auto minor_codes = ViewOf(ExperimentOf(run.spec())).minor_findings;
  for (MergedFinding& each : all)
    each.minor = !each.essential && std::ranges::count(minor_codes, each.code) > 0;
  return all;
}

std::string DescribeFault(v1::Fault fault) {
  switch (fault) {
    case v1::FAULT_GPU:
      return "the GPU's";
    case v1::FAULT_REQUEST:
      return "the request's, not the GPU's";
    case v1::FAULT_GPUFERRY:
      return "gpuferry's own; by itself it is no evidence against the GPU";
    default:
      return "";
  }
}

std::vector<std::string> SkippedCases(const v1::Run& run) {
  std::map<std::string, size_t> counts;
  for (const v1::Measurement& m : run.measurements()) {
    if (m.status() == v1::MEASUREMENT_STATUS_SKIPPED) ++counts[m.reason()];
  }
  std::vector<std::string> lines;
  lines.reserve(counts.size());
  for (const auto& [reason, count] : counts)
    lines.push_back(fmt::format("Skipped {} (-): {}.", Counted(count, "case"), reason));
  return lines;
}

}  // namespace gpuferry::output
