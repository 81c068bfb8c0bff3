#include "server/experiments/check/verdict.h"

#include <absl/strings/str_join.h>

#include "lib/model/checks.h"
#include "lib/model/links.h"
#include "lib/model/times.h"
#include "server/experiments/check/diagnosis.h"
#include "server/experiments/check/figures.h"
#include "server/experiments/check/path.h"

namespace gpuferry {
namespace {

// Below this part of the lowest passing figure, a warning becomes a failure.
constexpr double kFailBelowRange = 0.75;
// A fastest sample this far above that figure shows that the link is sound.
constexpr double kWellInRange = 1.15;
constexpr double kWarnBelowSibling = 0.85;
// A GPU that failed against a sibling needs at least 31% more to pass, so less is no repair.
constexpr double kLeastGainOfRepair = 1.25;
// The least share of the link that an unseen process is taken to leave.
constexpr double kShareBesideUnseenProcess = 0.4;
// Below this share of the usual level, a passing verdict mentions the dip.
constexpr double kMentionDipBelow = 0.85;
constexpr double kNeverFails = 1;

// A way in which the figures are too low.
struct Symptom {
  enum class Against { kRange, kFloor, kSibling, kPast };

  Against against;
  std::string words;
  // The figure divided by the level below which it fails.
  double margin;
};

class Judge {
 public:
  Judge(const Evidence& evidence, const v1::CheckSpec& floors)
      : evidence_(evidence),
        floors_(floors),
        device_(evidence.gpu.device),
        history_(*evidence.history),
        figures_(Figures::Of(evidence.gpu)),
        path_(JudgePath(evidence.gpu)),
        usual_(CompareWithPast(history_, device_, figures_)),
        link_fault_(path_.fault),
        reported_(ReportedSigns(evidence)),
        slow_direction_(FindSlowDirection(device_, figures_)),
        slow_pageable_(FindSlowPageable(device_, figures_)) {
    AgainstExpectation();
    AgainstSiblings();
    AgainstPast();
    ApplyBaseline();
    if (!symptoms_.empty() || slow_direction_ || slow_pageable_) FindOtherWork();
  }

  v1::Verdict Verdict() const {
    v1::Verdict verdict = link_fault_ ? link_fault_->verdict : v1::VERDICT_PASS;
    if (other_work_ || unjudged_ || !Signs().empty()) verdict = std::max(verdict, v1::VERDICT_WARN);
    for (const Symptom& symptom : symptoms_)
      verdict = std::max(verdict, Fails(symptom) ? v1::VERDICT_FAIL : v1::VERDICT_WARN);
    return verdict;
  }

  void Write(Findings& findings) const {
    const v1::Verdict verdict = Verdict();
    const LikelyCause diagnosis = verdict == v1::VERDICT_PASS ? LikelyCause{} : Diagnose();
    std::vector<std::string> clauses = {
        fmt::format("GPU {}: {}{}", device_.index(), figures_.pinned.InWords(), path_.expectation)};
    for (const Symptom& symptom : symptoms_) clauses.push_back(symptom.words);
    clauses.push_back(diagnosis.words);
    if (other_work_ && other_work_->diagnosis.cause != diagnosis.cause)
      clauses.push_back(other_work_->diagnosis.words);
    if (contended_) {
      clauses.push_back(fmt::format(
          "that is low, but its fastest samples reach {}, as on a host with other tenants",
          figures_.best_pinned.InWords()));
    }
    if (accepted_)
      clauses.push_back("its baseline " + history_.baseline().run_id() + " accepts that");
    if (!symptoms_.empty() && device_.occupancy() == v1::OCCUPANCY_UNKNOWN)
      clauses.emplace_back("it is unknown whether another process was using it");
    std::erase(clauses, "");

    FindingBuilder finding = findings.Add("verdict", "{}.", absl::StrJoin(clauses, "; "));
    SetVerdict(verdict, diagnosis.cause, *finding);
    finding.Advise(diagnosis.advice)
        .Value("h2d_bytes_per_second", figures_.pinned.h2d)
        .Value("d2h_bytes_per_second", figures_.pinned.d2h);
    if (path_.range) {
      finding.Value("expected_low_bytes_per_second", path_.range->low)
          .Value("expected_high_bytes_per_second", path_.range->high);
    }
    if (usual_) *finding->mutable_usual() = *usual_;
    if (other_work_) finding->set_beside_other_work(true);
    if (!evidence_.spec.check().standard()) {
      const Judge standard(evidence_, *evidence_.daemon_floors);
      finding->set_standard_verdict(standard.Verdict());
      if (standard.Verdict() != v1::VERDICT_PASS)
        finding->set_standard_cause(standard.Diagnose().cause);
    }

    for (const WarningSign* sign : Signs()) {
      FindingBuilder warning =
          findings.Warn(sign->code, "{}: {}.", sign->diagnosis.words, sign->detail);
      if (sign->diagnosis.cause != diagnosis.cause) warning.Advise(sign->diagnosis.advice);
      for (const auto& [name, value] : sign->values) warning.Value(name, value);
    }
    ExplainHostLoad(device_, usual(), findings);
  }

 private:
  using Against = Symptom::Against;

  const v1::UsualLevel* usual() const { return usual_ ? &*usual_ : nullptr; }

  bool Has(Against against) const {
    return std::ranges::count(symptoms_, against, &Symptom::against) > 0;
  }

  std::vector<const WarningSign*> Signs() const {
    std::vector<const WarningSign*> signs;
    signs.reserve(reported_.size() + 2);
    for (const WarningSign& sign : reported_) signs.push_back(&sign);
    if (slow_direction_) signs.push_back(&*slow_direction_);
    if (slow_pageable_) signs.push_back(&*slow_pageable_);
    return signs;
  }

  void AgainstExpectation() {
    for (const auto& [way, floor, word] :
         {std::tuple(&Rates::h2d, floors_.min_h2d_bytes_per_second(), "to the GPU"),
          std::tuple(&Rates::d2h, floors_.min_d2h_bytes_per_second(), "back")}) {
      const double rate = figures_.pinned.*way;
      if (rate < floor) {
        symptoms_.push_back(
            {Against::kFloor,
             fmt::format("that is under your floor of {} {}", FormatRate(floor), word),
             rate / floor});
      } else if (floor <= 0 && path_.range && rate < path_.range->low) {
        const double low = path_.range->low;
        if (rate >= kFailBelowRange * low && figures_.best_pinned.*way >= kWellInRange * low) {
          contended_ = true;
          continue;
        }
        // The first clause has both figures, which is enough unless they round alike.
        symptoms_.push_back(
            {Against::kRange,
             FormatRate(rate) == FormatRate(low)
                 ? fmt::format("{:.5g} GB/s is under {:.5g}", rate / 1e9, low / 1e9)
                 : "",
             path_.hidden_hop ? kNeverFails : figures_.best_pinned.*way / (kFailBelowRange * low)});
      }
    }
    const auto passed = [](const v1::CheckRecord& check) {
      return check.verdict() == v1::VERDICT_PASS;
    };
    const bool known_good =
        usual_ && (usual_->has_baseline_run_id() || std::ranges::any_of(history_.checks(), passed));
    unjudged_ = !path_.range && !known_good && floors_.min_h2d_bytes_per_second() <= 0 &&
                floors_.min_d2h_bytes_per_second() <= 0;
  }

  // A link is known to have trained down once the same card, or its sibling, has had a better one.
  void AgainstLink(const v1::Link& better, const std::string& whose) {
    if (!IsBetterLink(better, device_.link()) || path_.fault_is_certain) return;
    link_fault_ = TrainedDown(whose + DescribeLink(better), v1::VERDICT_WARN);
  }

  void AgainstSiblings() {
    std::vector<std::pair<Rates, const v1::Device*>> siblings;
    for (const GpuResults& other : evidence_.all) {
      if (other.device.uuid() == device_.uuid() || other.device.name() != device_.name()) continue;
      // A slot that is seen to be wired differently is no fault.
      const std::optional<double> wired = JudgePath(other).wired_bytes_per_second;
      if (wired && path_.wired_bytes_per_second && wired != path_.wired_bytes_per_second) continue;
      if (const Figures figures = Figures::Of(other); figures.complete())
        siblings.emplace_back(figures.pinned, &other.device);
    }
    if (siblings.empty()) return AgainstAbsentSiblings();
    std::ranges::sort(siblings, {}, [](const auto& sibling) { return sibling.first.lower(); });
    const auto& [rates, typical] = siblings[siblings.size() / 2];
    const std::string whom = fmt::format("its sibling GPU {}", typical->index());
    if (!path_.wired_bytes_per_second) AgainstLink(typical->link(), whom + " runs at ");
    const double at_best = figures_.best_pinned.ShareOf(rates);
    if (at_best >= kWarnBelowSibling) return;
    symptoms_.push_back(
        {Against::kSibling,
         fmt::format("that is {} of {} ({})", Percent(figures_.pinned.ShareOf(rates)), whom,
                     rates.InWords()),
         at_best / kFailBelowShare});
  }

  // A GPU that failed against its siblings must not pass just by being checked alone.
  void AgainstAbsentSiblings() {
    const auto last =
        std::find_if(history_.checks().rbegin(), history_.checks().rend(), IsEvidence);
    if (last == history_.checks().rend() || last->verdict() != v1::VERDICT_FAIL ||
        last->likely_cause() != v1::CAUSE_SLOWER_THAN_SIBLINGS) {
      return;
    }
    const double gain = std::max(figures_.pinned.h2d / last->h2d_bytes_per_second(),
                                 figures_.pinned.d2h / last->d2h_bytes_per_second());
    if (gain >= kLeastGainOfRepair) return;
    symptoms_.push_back(
        {Against::kSibling,
         fmt::format("that is no faster than in {}, where it failed against its siblings",
                     last->run_id()),
         gain / kLeastGainOfRepair});
  }

  void AgainstPast() {
    if (!usual_) return;
    AgainstLink(usual_->link(), "it used to run at ");
    if (!usual_->slower()) {
      contended_ = contended_ || figures_.pinned.ShareOf(RatesOf(*usual_)) < kMentionDipBelow;
      return;
    }
    const Rates level = RatesOf(*usual_);
    std::string words = fmt::format(
        "that is {} of its usual {} ({}{})", Percent(figures_.pinned.ShareOf(level)),
        level.InWords(), Counted(usual_->checks(), "check"),
        usual_->has_baseline_run_id() ? " from its baseline " + usual_->baseline_run_id() + " on"
                                      : "");
    if (usual_->has_slower_since_run_id()) {
      words += fmt::format(", and has been low since {} at {}", usual_->slower_since_run_id(),
                           FormatTime(usual_->slower_since_time()));
    }
    symptoms_.push_back(
        {Against::kPast, words, figures_.best_pinned.ShareOf(level) / kFailBelowShare});
  }

  // An operator who marks a check that did not pass as the baseline accepts its speed and its link,
  // unless no working machine could be like that.
  void ApplyBaseline() {
    if (!usual_ || !usual_->has_baseline_run_id() || usual_->slower() ||
        history_.baseline().verdict() == v1::VERDICT_PASS) {
      return;
    }
    const bool accepts_link = link_fault_ &&
                              (link_fault_->verdict == v1::VERDICT_WARN || path_.may_be_built_so) &&
                              link_fault_->cause == history_.baseline().likely_cause() &&
                              !IsBetterLink(usual_->link(), device_.link());
    const auto only_warns = [](const Symptom& symptom) { return symptom.margin >= 1; };
    if (!std::ranges::all_of(symptoms_, only_warns)) return;
    accepted_ = accepts_link || !symptoms_.empty() || slow_direction_;
    symptoms_.clear();
    slow_direction_.reset();
    if (accepts_link) link_fault_.reset();
  }

  void FindOtherWork() {
    if (device_.occupancy() != v1::OCCUPANCY_BUSY) {
      other_work_ = FindContention(device_, usual());
      return;
    }
    other_work_ = {
        {v1::CAUSE_OTHER_PROCESS,
         "another process was using the GPU, so these figures say nothing about the machine",
         "Check again when the GPU is free."},
        0};
    symptoms_.clear();
    slow_direction_.reset();
    slow_pageable_.reset();
  }

  // A failure needs a loss that other work cannot account for.
  bool Fails(const Symptom& symptom) const {
    if (other_work_) return symptom.margin < other_work_->share_left;
    const bool unseen =
        device_.occupancy() == v1::OCCUPANCY_UNKNOWN && symptom.against != Against::kFloor;
    return symptom.margin < (unseen ? kShareBesideUnseenProcess : 1);
  }

  // The first that applies, from the best evidence to the weakest.
  LikelyCause Diagnose() const {
    const bool slow = !symptoms_.empty();
    const bool slower_than_peer = Has(Against::kSibling) || Has(Against::kPast);
    const bool trained_down = link_fault_ && link_fault_->cause == v1::CAUSE_LINK_TRAINED_DOWN;
    if (trained_down && (!other_work_ || link_fault_->verdict == v1::VERDICT_FAIL))
      return *link_fault_;
    if (const auto node = slow ? FindWrongNode(evidence_, figures_) : std::nullopt) return *node;
    if (!reported_.empty()) return reported_.front().diagnosis;
    if (other_work_ && Verdict() != v1::VERDICT_FAIL) return other_work_->diagnosis;
    if (const auto engine = slow ? FindSlowCopyEngine(device_, figures_) : std::nullopt)
      return *engine;
    if (slow && path_.doubtful_hop) return *path_.doubtful_hop;
    if (Has(Against::kRange) && !slower_than_peer && path_.hidden_hop) return *path_.hidden_hop;
    if (slow_direction_) return slow_direction_->diagnosis;
    if (slow) return Unexplained();
    if (link_fault_) return *link_fault_;
    if (slow_pageable_) return slow_pageable_->diagnosis;
    return {
        v1::CAUSE_LINK_UNKNOWN, "there is no range to judge it by",
        "Make NVML available, set floors with --min-h2d and --min-d2h, or accept this check with "
        "'gpuferry runs baseline'."};
  }

  LikelyCause Unexplained() const {
    const v1::Cause cause = Has(Against::kPast)      ? v1::CAUSE_SLOWER_THAN_BASELINE
                            : Has(Against::kSibling) ? v1::CAUSE_SLOWER_THAN_SIBLINGS
                                                     : v1::CAUSE_UNKNOWN;
    const bool acceptable = std::ranges::all_of(symptoms_, [](const Symptom& symptom) {
      return symptom.against == Against::kPast || symptom.margin >= 1;
    });
    std::string words = "the cause is unknown";
    if (device_.path_visibility() != v1::PATH_VISIBILITY_COMPLETE)
      words += ", and this host hides the PCIe path";
    if (const std::vector<std::string> suspects = Suspects(device_); !suspects.empty())
      words += "; possible causes are that " + ListInWords(suspects);
    return {cause, words,
            std::string(
                "Reseat the card; on a cloud, stop and start the instance to get another host.") +
                (acceptable ? " To accept this speed, use 'gpuferry runs baseline'." : "")};
  }

  const Evidence& evidence_;
  const v1::CheckSpec& floors_;
  const v1::Device& device_;
  const worker::v1::GpuHistory& history_;
  const Figures figures_;
  const PathJudgement path_;
  const std::optional<v1::UsualLevel> usual_;
  std::optional<LikelyCause> link_fault_;
  const std::vector<WarningSign> reported_;
  std::optional<WarningSign> slow_direction_;
  std::optional<WarningSign> slow_pageable_;
  std::vector<Symptom> symptoms_;
  std::optional<Contention> other_work_;
  // Whether there is nothing to judge the figures by, and whether the baseline excused something.
  bool unjudged_ = false;
  bool accepted_ = false;
  // Whether most samples were low and some were not.
  bool contended_ = false;
};

}  // namespace

void ExplainCheck(const Evidence& evidence, Findings& findings) {
  if (Figures::Of(evidence.gpu).complete()) Judge(evidence, evidence.spec.check()).Write(findings);
}

bool IsSuspect(const Evidence& evidence) {
  return Figures::Of(evidence.gpu).complete() &&
         (Judge(evidence, evidence.spec.check()).Verdict() != v1::VERDICT_PASS ||
          (!evidence.spec.check().standard() &&
           Judge(evidence, *evidence.daemon_floors).Verdict() != v1::VERDICT_PASS));
}

void ExplainGpuFault(const v1::Device& device, const v1::ErrorDetail& error, Findings& findings) {
  const bool wrong = error.reason() == v1::ERROR_REASON_WRONG_DATA;
  FindingBuilder finding =
      findings.Add("verdict", "GPU {} failed: {}.", device.index(), error.message());
  SetVerdict(v1::VERDICT_FAIL, wrong ? v1::CAUSE_WRONG_DATA : v1::CAUSE_GPU_ERROR, *finding);
  finding.Advise("Take it out of service, and look for Xid and PCIe errors in dmesg.")
      ->set_skip_reason(error.reason());
}

}  // namespace gpuferry
