#include "lib/analysis/import/findings.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::import {
namespace {

constexpr size_t kMostSentences = 8;
// More than nvbandwidth has tests.
constexpr size_t kMostNames = 64;

}  // namespace

void ImportFindings::Items::Add(const std::string& item, size_t most) {
  if (std::ranges::find(kept, item) != kept.end()) return;
  if (kept.size() < most) {
    kept.push_back(item);
  } else {
    ++others;
  }
}

ImportFindings::Entry& ImportFindings::EntryFor(const FindingKind& kind) {
  for (Entry& entry : entries_) {
    if (entry.kind.code != kind.code) continue;
    if (kind.severity > entry.kind.severity) entry.kind = kind;
    return entry;
  }
  return entries_.emplace_back(Entry{.kind = kind});
}

void ImportFindings::Add(const FindingKind& kind, const std::string& sentence) {
  EntryFor(kind).sentences.Add(sentence, kMostSentences);
}

void ImportFindings::List(const FindingKind& kind, std::string_view opening,
                          const std::string& name) {
  auto& lists = EntryFor(kind).lists;
  auto list = std::ranges::find(lists, opening, &std::pair<std::string, Items>::first);
  if (list == lists.end()) list = lists.emplace(list, opening, Items());
  list->second.Add(Printable(name), kMostNames);
}

std::vector<v1::Finding> ImportFindings::All() const {
  std::vector<v1::Finding> findings;
  for (const Entry& entry : entries_) {
    std::vector<std::string> sentences = entry.sentences.kept;
    if (entry.sentences.others > 0)
      sentences.push_back(
          fmt::format("And {} more like this.", FormatCount(entry.sentences.others)));
    for (auto [opening, names] : entry.lists) {
      if (names.others > 0) names.kept.push_back(FormatCount(names.others) + " more");
      sentences.push_back(fmt::format("{} {}.", opening, ListInWords(names.kept)));
    }
    v1::Finding& finding = findings.emplace_back();
    finding.set_code(std::string(entry.kind.code));
    finding.set_severity(entry.kind.severity);
    finding.set_message(absl::StrJoin(sentences, " "));
    if (!entry.kind.advice.empty()) finding.set_advice(std::string(entry.kind.advice));
  }
  return findings;
}

}  // namespace gpuferry::import
