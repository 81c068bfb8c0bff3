#include "lib/output/runs/run_summary.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/causes.h"
#include "lib/model/check_answer.h"
#include "lib/model/names.h"
#include "lib/model/repeats.h"
#include "lib/model/run.h"
#include "lib/output/experiments/view.h"
#include "lib/output/runs/imported.h"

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
    sentences.push_back(findings.front().text);
  }
  return sentences.empty() ? WhatBecameOf(run) : AnswerText(sentences);
}

// The finding without what names its GPU or its peer, which goes into `note`.
Statement StatementOf(const v1::Finding& finding, std::string& note) {
  Statement statement{
      .gpu = finding.gpu(),
      .key = fmt::format("{}\n{}\n{}\n{}\n{}", finding.code(), finding.has_gpu(),
                         int{finding.severity()}, finding.advice(), finding.sketch())};
  std::string text = finding.message();
  if (finding.has_gpu()) text = WithoutGpu(text, finding.gpu());
  if (const size_t end = text.find(')'); text.starts_with(" (") && end != std::string::npos) {
    note = fmt::format("GPU {}: {}", finding.gpu(), text.substr(2, end - 2));
    text.erase(0, end + (text.compare(end, 3, "): ") == 0 ? 3 : 1));
  }
  if (const auto peer = finding.subject().find("peer_gpu");
      peer != finding.subject().end() && finding.has_gpu()) {
    note = fmt::format("{} to {}", finding.gpu(), peer->second);
    text = absl::StrReplaceAll(text, {{"to GPU " + peer->second, "to a peer"}});
    statement.recurs = true;
  }
  statement.texts = {text};
  return statement;
}

std::string TextOf(const v1::Run& run, const v1::Finding& finding) {
  const bool name_gpu = run.environment().devices_size() > 1 && finding.has_gpu() &&
                        !finding.message().starts_with("GPU ");
  return name_gpu ? WithGpus(finding.message(), {finding.gpu()}) : finding.message();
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
  if (run.verdict() == v1::VERDICT_FAIL || run.state() == v1::RUN_STATE_FAILED)
    colour = Colour::kRed;
  return {OpeningText(run), colour};
}

std::vector<MergedFinding> MergedFindingsOf(const v1::Run& run) {
  const std::vector<const v1::Finding*> findings = WorstFirst(run);
  std::vector<Statement> statements;
  std::vector<std::string> notes(findings.size());
  statements.reserve(findings.size());
  for (size_t i = 0; i < findings.size(); ++i)
    statements.push_back(StatementOf(*findings[i], notes[i]));

  const auto minor_codes = ViewOf(ExperimentOf(run.spec())).minor_findings;
  std::vector<MergedFinding> all;
  for (const Repeat& repeat : MergeRepeats(statements)) {
    const v1::Finding& first = *findings[repeat.members.front()];
    MergedFinding& merged = all.emplace_back(MergedFinding{&first, TextOf(run, first)});
    merged.essential = first.severity() >= v1::SEVERITY_WARNING || first.has_verdict();
    merged.minor = !merged.essential && std::ranges::count(minor_codes, first.code()) > 0;
    if (repeat.members.size() == 1) continue;
    merged.text = WithGpus(repeat.texts[0], repeat.gpus);
    for (const size_t member : repeat.members) {
      if (!notes[member].empty()) merged.notes.push_back(notes[member]);
    }
    if (statements[repeat.members.front()].recurs)
      merged.notes = {"From GPU to GPU: " + absl::StrJoin(merged.notes, ", ") + "."};
  }
  return all;
}

Cell TagOf(const v1::Finding& finding) {
  const bool verdict = finding.has_verdict();
  if (finding.severity() == v1::SEVERITY_FAILURE)
    return {verdict ? "fail" : "failure", Colour::kRed};
  if (finding.severity() == v1::SEVERITY_WARNING)
    return {verdict ? "warn" : "warning", Colour::kYellow};
  return {verdict ? "pass" : "", Colour::kGreen};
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
