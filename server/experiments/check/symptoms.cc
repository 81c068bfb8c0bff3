#include "server/experiments/check/symptoms.h"

#include "lib/model/checks.h"
#include "lib/model/links.h"
#include "lib/model/times.h"

namespace gpuferry {
namespace {

// Below this part of the lowest passing figure, a warning becomes a failure.
constexpr double kFailBelowRange = 0.75;
// A fastest sample this far above that figure shows that the link is sound.
constexpr double kWellInRange = 1.15;
constexpr double kWarnBelowSibling = 0.85;
// A sibling that has kept this share of its speed is still the one to compare with.
constexpr double kSameSiblingAbove = 0.97;
// Below this share of the usual level, a passing verdict mentions the dip.
constexpr double kMentionDipBelow = 0.85;
constexpr double kNeverFails = 1;
// Healthy machines reach 73%: a K80 in a cloud, or an H100 on a busy host.
constexpr double kSlowDirectionBelow = 0.68;

std::optional<WarningSign> FindSlowDirection(const v1::Device& device, const Figures& figures) {
  const bool sending = figures.pinned.h2d < figures.pinned.d2h;
  const double best = sending ? figures.best_pinned.h2d : figures.best_pinned.d2h;
  if (device.confidential_computing() || best >= kSlowDirectionBelow * figures.pinned.higher())
    return std::nullopt;
  const double share = figures.pinned.lower() / figures.pinned.higher();
  return WarningSign{
      "one_direction_slow",
      {v1::CAUSE_ONE_DIRECTION_SLOW, "one direction is slow",
       "As root, look at MaxPayload, MaxReadReq and relaxed ordering in lspci -vv, and try a slot "
       "on the other CPU or chipset."},
      fmt::format("copies {} the GPU reach {} of the other way", sending ? "to" : "from",
                  Percent(share)),
      {{"share", share}}};
}

// Pageable copies are limited by one CPU thread, which reaches 2 GB/s even on a busy host, so their
// share of a fast link is small when all is well.
std::optional<WarningSign> FindSlowPageable(const v1::Device& device, const Figures& figures) {
  const Rates& best = figures.best_pageable;
  const double pinned = figures.pinned.lower();
  const bool one_way = best.lower() < std::min(1e9, 0.15 * pinned);
  const bool both_ways = best.higher() < std::min(4e9, 0.08 * pinned);
  if (device.confidential_computing() || best.lower() <= 0 || !(one_way || both_ways))
    return std::nullopt;
  return WarningSign{
      "pageable_slow",
      {v1::CAUSE_PAGEABLE_SLOW, "pageable memory, which most programs use, is far too slow",
       "Look for swapping, a tight CPU limit, or a CPU stuck at a low clock."},
      figures.pageable.InWords(),
      {{"h2d_bytes_per_second", figures.pageable.h2d},
       {"d2h_bytes_per_second", figures.pageable.d2h}}};
}

void AddSymptom(Examination& exam, Symptom::Kind kind, const LikelyCause& cause) {
  exam.symptoms.push_back({.kind = kind, .sign = {.diagnosis = cause}});
}

void AgainstExpectation(const Evidence& evidence, Examination& exam) {
  const v1::CheckSpec& floors = *evidence.daemon_floors;
  for (const auto& [way, floor, word] :
       {std::tuple(&Rates::h2d, floors.min_h2d_bytes_per_second(), "to the GPU"),
        std::tuple(&Rates::d2h, floors.min_d2h_bytes_per_second(), "back")}) {
    const double rate = exam.figures.pinned.*way;
    if (rate < floor) {
      exam.symptoms.push_back(
          {Symptom::kUnderFloor,
           fmt::format("that is under the daemon's floor of {} {}", FormatRate(floor), word),
           rate / floor});
    } else if (floor <= 0 && exam.path.range && rate < exam.path.range->low) {
      const double low = exam.path.range->low;
      if (rate >= kFailBelowRange * low && exam.figures.best_pinned.*way >= kWellInRange * low) {
        exam.contended = true;
        continue;
      }
      // The first clause has both figures, which is enough unless they round alike.
      exam.symptoms.push_back(
          {Symptom::kUnderRange,
           FormatRate(rate) == FormatRate(low)
               ? fmt::format("{:.5g} GB/s is under {:.5g}", rate / 1e9, low / 1e9)
               : "",
           exam.path.hidden_hop ? kNeverFails
                                : exam.figures.best_pinned.*way / (kFailBelowRange * low)});
    }
  }
  const auto passed = [](const v1::CheckRecord& check) {
    return check.verdict() == v1::VERDICT_PASS;
  };
  const bool known_good = exam.usual && (exam.usual->has_baseline_run_id() ||
                                         std::ranges::any_of(evidence.history->checks(), passed));
  if (!exam.path.range && !known_good && floors.min_h2d_bytes_per_second() <= 0 &&
      floors.min_d2h_bytes_per_second() <= 0) {
    AddSymptom(exam, Symptom::kUnjudged,
               {v1::CAUSE_LINK_UNKNOWN, "there is no range to judge it by",
                "Make NVML available, give gpuferryd floors with --min-h2d and "
                "--min-d2h, or accept this "
                "check with 'gpuferry runs baseline'."});
  }
}

// Where the path proves nothing, a link has still trained down if the same card, or its sibling,
// has had a better one.
void AgainstLinks(const v1::Device& device, const v1::Device* sibling, Examination& exam) {
  const auto falls_short_of = [&](const v1::Link& better) {
    return !exam.path.fault_is_certain && IsBetterLink(better, device.link());
  };
  if (exam.usual && falls_short_of(exam.usual->link())) {
    AddSymptom(
        exam, Symptom::kBadLink,
        TrainedDown("it used to run at " + DescribeLink(exam.usual->link()), v1::VERDICT_WARN));
  } else if (sibling != nullptr && !exam.path.wired_bytes_per_second &&
             falls_short_of(sibling->link())) {
    AddSymptom(exam, Symptom::kBadLink,
               TrainedDown(fmt::format("its sibling GPU {} runs at {}", sibling->index(),
                                       DescribeLink(sibling->link())),
                           v1::VERDICT_WARN));
  } else if (exam.path.fault) {
    AddSymptom(exam, Symptom::kBadLink, *exam.path.fault);
  }
}

// The median of the run's other GPUs of the same model and wiring. Null if there is none.
const GpuResults* TypicalSibling(const Evidence& evidence, const Examination& exam) {
  std::vector<const GpuResults*> siblings;
  for (const GpuResults& other : evidence.all) {
    if (other.device.uuid() == evidence.gpu.device.uuid() ||
        other.device.name() != evidence.gpu.device.name())
      continue;
    // A slot that is seen to be wired differently is no fault.
    const std::optional<double> wired = JudgePath(other).wired_bytes_per_second;
    if (wired && exam.path.wired_bytes_per_second && wired != exam.path.wired_bytes_per_second)
      continue;
    if (Figures::Of(other).complete()) siblings.push_back(&other);
  }
  std::ranges::sort(siblings, {}, [](const auto* gpu) { return Figures::Of(*gpu).pinned.lower(); });
  return siblings.empty() ? nullptr : siblings[siblings.size() / 2];
}

// What a sibling reached, if the GPU fell short of it when it was last measured.
std::optional<Rates> SiblingBefore(const worker::v1::GpuHistory& history) {
  const auto last = std::find_if(history.checks().rbegin(), history.checks().rend(), IsEvidence);
  if (last == history.checks().rend()) return std::nullopt;
  if (last->has_sibling_h2d_bytes_per_second())
    return Rates{last->sibling_h2d_bytes_per_second(), last->sibling_d2h_bytes_per_second()};
  // A record of format 1 gives only a lower bound.
  if (last->verdict() != v1::VERDICT_FAIL || last->likely_cause() != v1::CAUSE_SLOWER_THAN_SIBLINGS)
    return std::nullopt;
  return Rates{last->h2d_bytes_per_second() / kFailBelowShare,
               last->d2h_bytes_per_second() / kFailBelowShare};
}

// A slow GPU must not pass just by being checked alone, or beside a sibling that other work slows.
void AgainstSiblings(const GpuResults* sibling, const worker::v1::GpuHistory& history,
                     Examination& exam) {
  const auto falls_short = [&](const Rates& rates, const std::string& of) {
    const double at_best = exam.figures.best_pinned.ShareOf(rates);
    if (at_best >= kWarnBelowSibling) return;
    exam.faster_sibling = rates;
    exam.symptoms.push_back(
        {Symptom::kUnderSibling,
         fmt::format("that is {} of {} ({})", Percent(exam.figures.pinned.ShareOf(rates)), of,
                     rates.InWords()),
         at_best / kFailBelowShare});
  };
  const std::optional<Rates> before = SiblingBefore(history);
  if (sibling != nullptr &&
      (!before || Figures::Of(*sibling).pinned.ShareOf(*before) >= kSameSiblingAbove)) {
    falls_short(Figures::Of(*sibling).pinned,
                fmt::format("its sibling GPU {}", sibling->device.index()));
  } else if (before) {
    falls_short(*before, "a sibling in an earlier check");
  }
}

void AgainstPast(Examination& exam) {
  if (!exam.usual) return;
  if (!exam.usual->slower()) {
    exam.contended =
        exam.contended || exam.figures.pinned.ShareOf(RatesOf(*exam.usual)) < kMentionDipBelow;
    return;
  }
  const Rates level = RatesOf(*exam.usual);
  std::string words =
      fmt::format("that is {} of its usual {} ({}{})", Percent(exam.figures.pinned.ShareOf(level)),
                  level.InWords(), Counted(exam.usual->checks(), "check"),
                  exam.usual->has_baseline_run_id()
                      ? " from its baseline " + exam.usual->baseline_run_id() + " on"
                      : "");
  if (exam.usual->has_slower_since_run_id()) {
    words += fmt::format(", and has been low since {} at {}", exam.usual->slower_since_run_id(),
                         FormatTime(exam.usual->slower_since_time()));
  }
  exam.symptoms.push_back(
      {Symptom::kUnderPast, words, exam.figures.best_pinned.ShareOf(level) / kFailBelowShare});
}

}  // namespace

Examination Examine(const Evidence& evidence) {
  const v1::Device& device = evidence.gpu.device;
  Examination exam{Figures::Of(evidence.gpu), JudgePath(evidence.gpu)};
  exam.usual = CompareWithPast(*evidence.history, device, exam.figures);
  const GpuResults* sibling = TypicalSibling(evidence, exam);
  AgainstExpectation(evidence, exam);
  AgainstSiblings(sibling, *evidence.history, exam);
  AgainstPast(exam);
  AgainstLinks(device, sibling != nullptr ? &sibling->device : nullptr, exam);
  for (const WarningSign& sign : ReportedSigns(evidence))
    exam.symptoms.push_back({.kind = Symptom::kReported, .sign = sign});
  if (const std::optional<WarningSign> sign = FindSlowDirection(device, exam.figures))
    exam.symptoms.push_back({.kind = Symptom::kSlowDirection, .sign = *sign});
  if (const std::optional<WarningSign> sign = FindSlowPageable(device, exam.figures))
    exam.symptoms.push_back({.kind = Symptom::kSlowPageable, .sign = *sign});
  return exam;
}

}  // namespace gpuferry
