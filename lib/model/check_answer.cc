#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "lib/base/text.h"
#include "lib/model/answers.h"
#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/gpu_list.h"

namespace gpuferry {
namespace {

using Records = std::vector<const v1::CheckRecord*>;
using Gpus = std::set<uint32_t>;

// The GPUs that have no verdict.
struct Others {
  Gpus unchecked;
  // Those of them that another process had.
  Gpus busy;
  Gpus hidden;
  // Whether the check was asked to leave some of the host's GPUs out.
  bool chosen = false;
};

Gpus GpusOf(const Records& records) {
  Gpus gpus;
  for (const v1::CheckRecord* record : records)
    gpus.insert(record->environment().devices(0).index());
  return gpus;
}

Records WithVerdict(const std::vector<v1::CheckRecord>& all, v1::Verdict verdict) {
  Records records;
  for (const v1::CheckRecord& record : all) {
    if (record.verdict() == verdict) records.push_back(&record);
  }
  std::ranges::stable_sort(records, {}, [](const v1::CheckRecord* record) {
    return SeverityRank(record->likely_cause());
  });
  return records;
}

// "6.30 GB/s to the GPU and 6.59 back, pinned", with ranges for several GPUs. Empty without
// figures.
std::string RatesInWords(const Records& records) {
  if (!std::ranges::all_of(records, [](const auto* record) { return HasFigures(*record); }))
    return "";
  const auto range = [&](auto rate) {
    const auto [slowest, fastest] = std::ranges::minmax(records, {}, rate);
    const std::string low = FormatNumber((slowest->*rate)() / 1e9);
    const std::string high = FormatNumber((fastest->*rate)() / 1e9);
    return low == high ? low : low + "-" + high;
  };
  return fmt::format("{} GB/s to the GPU and {} back, pinned",
                     range(&v1::CheckRecord::h2d_bytes_per_second),
                     range(&v1::CheckRecord::d2h_bytes_per_second));
}

// "GPU 3 (wrong data), GPUs 5-6 (link trained down)". Causes after the first `most` are counted.
std::string CausesInWords(const Records& worst_first, size_t most) {
  std::vector<std::string> parts;
  for (auto first = worst_first.begin(); first != worst_first.end();) {
    if (parts.size() == most)
      return fmt::format("{} and {} more", absl::StrJoin(parts, ", "), worst_first.end() - first);
    const v1::Cause cause = (*first)->likely_cause();
    const auto end = std::find_if(first, worst_first.end(), [&](const v1::CheckRecord* record) {
      return record->likely_cause() != cause;
    });
    parts.push_back(
        fmt::format("{} ({})", GpusInWords(GpusOf({first, end})), SummaryOf(cause).words));
    first = end;
  }
  return absl::StrJoin(parts, ", ");
}

std::string Verb(size_t subjects, const char* one, const char* several) {
  return subjects == 1 ? one : several;
}

// What is wrong or unknown, as one text.
std::string Troubles(const Records& failed, const Records& warned, const Others& others,
                     size_t total, size_t most_causes) {
  std::vector<std::string> sentences;
  for (const auto& [records, one, several] :
       {std::tuple(&failed, "fails", "fail"), {&warned, "has a warning", "have a warning"}}) {
    if (records->empty()) continue;
    const std::string verb = Verb(records->size(), one, several);
    if (total == 1) {
      const std::string rates = RatesInWords(*records);
      sentences.push_back(fmt::format("{} {} ({}){}{}.", GpusInWords(GpusOf(*records)), verb,
                                      SummaryOf(records->front()->likely_cause()).words,
                                      rates.empty() ? "" : ": ", rates));
    } else {
      sentences.push_back(fmt::format("{}{} {}: {}.", records->size(),
                                      sentences.empty() ? fmt::format(" of {} GPUs", total) : "",
                                      verb, CausesInWords(*records, most_causes)));
    }
  }
  if (!others.unchecked.empty()) {
    sentences.push_back(fmt::format("{} {} not checked{}.", GpusInWords(others.unchecked),
                                    Verb(others.unchecked.size(), "was", "were"),
                                    others.busy == others.unchecked ? " (busy)" : ""));
  }
  return absl::StrJoin(sentences, " ");
}

std::string Passes(const Records& passed, size_t total, bool whole_host) {
  std::string subject = GpusInWords(GpusOf(passed));
  if (passed.size() > 1 && passed.size() < total)
    subject = fmt::format("The other {}", passed.size());
  if (passed.size() > 1 && passed.size() == total && whole_host)
    subject = fmt::format("All {} GPUs", total);
  const std::string rates = passed.size() == total ? RatesInWords(passed) : "";
  return fmt::format("{} {}{}{}.", subject, Verb(passed.size(), "passes", "pass"),
                     rates.empty() ? "" : ": ", rates);
}

// Empty unless the check fell short of its user's own floors or count of GPUs.
std::string UnmetDemands(const v1::Run& run) {
  std::vector<std::string> sentences;
  Gpus slow;
  for (const v1::Finding& finding : run.findings()) {
    if (!IsUnmetDemand(finding)) continue;
    if (finding.has_gpu()) slow.insert(finding.gpu());
    if (!finding.has_gpu()) sentences.push_back(finding.message());
  }
  if (!slow.empty()) {
    sentences.push_back(
        fmt::format("{} {} under your floor.", GpusInWords(slow), Verb(slow.size(), "is", "are")));
  }
  return absl::StrJoin(sentences, " ");
}

Answer Summarise(const std::vector<v1::CheckRecord>& records, const Others& others) {
  const Records failed = WithVerdict(records, v1::VERDICT_FAIL);
  const Records warned = WithVerdict(records, v1::VERDICT_WARN);
  const Records passed = WithVerdict(records, v1::VERDICT_PASS);
  const size_t total = records.size() + others.unchecked.size();
  Answer answer;
  for (const auto& [name, count] : {std::pair("gpus", total),
                                    {"failed", failed.size()},
                                    {"warned", warned.size()},
                                    {"passed", passed.size()},
                                    {"unchecked", others.unchecked.size()}})
    answer.values[name] = static_cast<double>(count);
  for (const v1::CheckRecord& record : records) {
    if (!HasFigures(record)) continue;
    for (const auto& [name, rate] :
         {std::pair("min_h2d_bytes_per_second", record.h2d_bytes_per_second()),
          {"min_d2h_bytes_per_second", record.d2h_bytes_per_second()}}) {
      double& lowest = answer.values.try_emplace(name, rate).first->second;
      lowest = std::min(lowest, rate);
    }
  }

  size_t most_causes = 4;
  while (most_causes > 1 && !FitsAnswer(Troubles(failed, warned, others, total, most_causes)))
    --most_causes;
  if (passed.size() < total)
    answer.sentences.push_back(Troubles(failed, warned, others, total, most_causes));
  if (!passed.empty())
    answer.sentences.push_back(Passes(passed, total, !others.chosen && others.hidden.empty()));
  if (!others.hidden.empty()) {
    answer.sentences.push_back(fmt::format("{} {} hidden.", GpusInWords(others.hidden),
                                           Verb(others.hidden.size(), "is", "are")));
  }
  if (Records bad = failed.empty() ? warned : failed; !bad.empty()) {
    const v1::Cause worst = bad.front()->likely_cause();
    std::erase_if(bad, [&](const auto* record) { return record->likely_cause() != worst; });
    const bool one_cause = bad.size() == failed.size() + warned.size();
    answer.sentences.push_back(fmt::format("What to do{}: {}.",
                                           one_cause ? "" : " for " + GpusInWords(GpusOf(bad)),
                                           RemedyFor(worst, bad.front()->suspect_setting())));
  }
  return answer;
}

}  // namespace

Answer AnswerCheck(const v1::Run& run) {
  const std::vector<v1::CheckRecord> records = CheckRecordsOf(run);
  Others others{.chosen = !run.environment().other_devices().empty()};
  for (const v1::Device& device : run.environment().devices())
    others.unchecked.insert(device.index());
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == "gpu_hidden") others.hidden.insert(finding.gpu());
    if (finding.has_skip_reason()) others.unchecked.insert(finding.gpu());
    if (finding.skip_reason() == v1::ERROR_REASON_GPU_BUSY) others.busy.insert(finding.gpu());
  }
  for (const v1::CheckRecord& record : records) {
    for (Gpus* gpus : {&others.unchecked, &others.busy})
      gpus->erase(record.environment().devices(0).index());
  }
  Answer answer = Summarise(records, others);
  if (const std::string unmet = UnmetDemands(run); !unmet.empty()) {
    answer.sentences.insert(answer.sentences.begin() + (run.verdict() == v1::VERDICT_FAIL), unmet);
  } else if (const std::string warnings = WarningsInWords(run);
             !warnings.empty() && answer.values["passed"] == answer.values["gpus"]) {
    answer.sentences.push_back(warnings);
  }
  return answer;
}

Answer AnswerVerdicts(const std::vector<v1::CheckRecord>& records) {
  return Summarise(records, {});
}

}  // namespace gpuferry
