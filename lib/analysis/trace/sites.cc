#include <absl/debugging/internal/demangle.h>

#include <algorithm>
#include <array>
#include <map>

#include "lib/analysis/trace/breakdown.h"
#include "lib/base/text.h"

namespace gpuferry::trace {
namespace {

constexpr size_t kLongestSiteName = 60;
constexpr size_t kMostSites = 3;
constexpr size_t kDeepestStack = 256;

// The names of an operator, an annotation and a source line.
using SiteKey = std::array<uint32_t, 3>;

// The outermost aten operator is the one that the user called.
SiteKey KeyOf(const std::vector<const Range*>& stack, Nanos moment, const Names& names) {
  SiteKey key{};
  for (const Range* range : stack) {
    if (range->end < moment) continue;
    if (range->kind == RangeKind::kOperator && !names[key[0]].starts_with("aten::"))
      key[0] = range->name;
    if (range->kind == RangeKind::kAnnotation) key[1] = range->name;
    if (range->kind == RangeKind::kSourceLine) key[2] = range->name;
  }
  return key;
}

std::string TextOf(const SiteKey& key, const Names& names) {
  std::string text = ShortName(names[key[0]]);
  const auto add = [&](std::string_view link, const std::string& part) {
    text += text.empty() ? part : fmt::format(" {} {}", link, part);
  };
  if (key[1] != 0) add("in", '"' + ShortName(names[key[1]]) + '"');
  if (const std::string& line = names[key[2]]; !line.empty())
    add("at", CleanUtf8(line.size() > kLongestSiteName
                            ? "..." + line.substr(line.size() - kLongestSiteName)
                            : line));
  return text;
}

}  // namespace

std::vector<Site> SitesOf(const Trace& trace, std::vector<Charge> charges) {
  if (trace.ranges.empty()) return {};
  std::ranges::sort(charges, {},
                    [](const Charge& each) { return std::pair(each.thread, each.moment); });
  std::map<SiteKey, double> seconds;
  double total = 0;
  std::vector<const Range*> stack;
  const auto unwind = [&](uint32_t thread, Nanos time) {
    while (!stack.empty() && (stack.back()->thread != thread || stack.back()->end < time))
      stack.pop_back();
  };
  auto range = trace.ranges.begin();
  for (const Charge& charge : charges) {
    for (; range != trace.ranges.end() &&
           std::pair(range->thread, range->start) <= std::pair(charge.thread, charge.moment);
         ++range) {
      unwind(range->thread, range->start);
      if (range->name != 0 && range->kind != RangeKind::kStep && stack.size() < kDeepestStack)
        stack.push_back(&*range);
    }
    unwind(charge.thread, charge.moment);
    seconds[KeyOf(stack, charge.moment, trace.names)] += Seconds(charge.time);
    total += Seconds(charge.time);
  }
  seconds.erase(SiteKey{});
  std::vector<std::pair<SiteKey, double>> ranked(seconds.begin(), seconds.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) { return each.second; });
  ranked.resize(std::min(ranked.size(), total > 0 ? kMostSites : 0));
  std::vector<Site> sites;
  sites.reserve(ranked.size());
  for (const auto& [key, time] : ranked) sites.push_back({TextOf(key, trace.names), time / total});
  return sites;
}

std::string ShortName(const std::string& name) {
  // Abseil's leaves out the arguments, which in a mangled name can double with every few bytes.
  std::array<char, 1024> demangled{};
  std::string text =
      absl::debugging_internal::Demangle(name.c_str(), demangled.data(), demangled.size())
          ? demangled.data()
          : name;
  if (text.starts_with("void ")) text.erase(0, 5);
  return CleanUtf8(text.size() > kLongestSiteName ? text.substr(0, kLongestSiteName) + "..."
                                                  : text);
}

}  // namespace gpuferry::trace
