// A verdict is the symptoms, less those that are excused, with the first cause that explains them.
#include "server/experiments/check/verdict.h"

#include <absl/strings/str_join.h>

#include <array>

#include "lib/model/checks.h"
#include "lib/model/links.h"
#include "server/experiments/check/symptoms.h"

namespace gpuferry {
namespace {

// An operator who marks a check that did not pass as the baseline accepts its speed and its link,
// unless no working machine could be like that.
bool BaselineAccepts(const Symptom& symptom, const Examination& exam, const Evidence& evidence) {
  const auto fails = [](const Symptom& each) { return each.margin < 1; };
  if (!exam.usual || !exam.usual->accepted() || exam.usual->slower() ||
      std::ranges::any_of(exam.symptoms, fails))
    return false;
  if (symptom.kind != Symptom::kBadLink)
    return symptom.is_low_figure() || symptom.kind == Symptom::kSlowDirection;
  const LikelyCause& fault = symptom.sign.diagnosis;
  return (fault.verdict == v1::VERDICT_WARN || exam.path.may_be_built_so) &&
         fault.cause == evidence.history->baseline().likely_cause() &&
         !IsBetterLink(exam.usual->link(), evidence.gpu.device.link());
}

// A failure needs a loss that other work cannot account for. Work that is only possible is no
// excuse for missing a floor.
v1::Verdict VerdictFor(const Symptom& symptom, const std::optional<Contention>& other_work) {
  if (!symptom.is_low_figure()) return symptom.sign.diagnosis.verdict;
  const bool excused = other_work && (other_work->seen || symptom.kind != Symptom::kUnderFloor);
  return symptom.margin < (excused ? other_work->share_left : 1) ? v1::VERDICT_FAIL
                                                                 : v1::VERDICT_WARN;
}

// The symptoms, after the excuses.
struct Judgement {
  explicit Judgement(const Evidence& of)
      : evidence(of), exam(Examine(of)), contention(FindContention(device(), usual())) {
    for (const Symptom& symptom : exam.symptoms) {
      if (BaselineAccepts(symptom, exam, evidence)) {
        accepted = true;
        continue;
      }
      if (symptom.rests_on_figures()) other_work = contention;
      verdict = std::max(verdict, VerdictFor(symptom, contention));
      // Figures from a GPU that another process was on are not worth a word.
      if (!symptom.rests_on_figures() || device().occupancy() != v1::OCCUPANCY_BUSY)
        symptoms.push_back(symptom);
    }
  }

  const v1::Device& device() const { return evidence.gpu.device; }
  const v1::UsualLevel* usual() const { return exam.usual ? &*exam.usual : nullptr; }
  bool slow() const { return std::ranges::any_of(symptoms, &Symptom::is_low_figure); }
  bool Has(Symptom::Kind kind) const {
    return std::ranges::count(symptoms, kind, &Symptom::kind) > 0;
  }

  const Evidence& evidence;
  const Examination exam;
  const std::optional<Contention> contention;
  std::vector<Symptom> symptoms;
  // Whether the baseline excused any.
  bool accepted = false;
  // The contention, if it could have caused any.
  std::optional<Contention> other_work;
  v1::Verdict verdict = v1::VERDICT_PASS;
};

using MaybeCause = std::optional<LikelyCause>;

// The cause that such a symptom names itself.
template <Symptom::Kind kKind>
MaybeCause OwnCause(const Judgement& gpu) {
  const auto found = std::ranges::find(gpu.symptoms, kKind, &Symptom::kind);
  return found == gpu.symptoms.end() ? std::nullopt : MaybeCause(found->sign.diagnosis);
}

MaybeCause TrainedDownLink(const Judgement& gpu) {
  const MaybeCause link = OwnCause<Symptom::kBadLink>(gpu);
  const bool explains =
      link && link->cause == v1::CAUSE_LINK_TRAINED_DOWN &&
      (link->verdict == v1::VERDICT_FAIL || !gpu.other_work || !gpu.other_work->seen);
  return explains ? link : std::nullopt;
}

MaybeCause WrongNode(const Judgement& gpu) {
  return gpu.slow() ? FindWrongNode(gpu.evidence, gpu.exam.figures) : std::nullopt;
}

template <bool kSeen>
MaybeCause OtherWork(const Judgement& gpu) {
  if (!gpu.other_work || gpu.other_work->seen != kSeen || gpu.verdict == v1::VERDICT_FAIL)
    return std::nullopt;
  return gpu.other_work->diagnosis;
}

MaybeCause SlowCopyEngine(const Judgement& gpu) {
  return gpu.slow() ? FindSlowCopyEngine(gpu.device(), gpu.exam.figures) : std::nullopt;
}

MaybeCause DoubtfulHop(const Judgement& gpu) {
  return gpu.slow() ? gpu.exam.path.doubtful_hop : std::nullopt;
}

MaybeCause HiddenHop(const Judgement& gpu) {
  const bool always_so = !gpu.Has(Symptom::kUnderSibling) && !gpu.Has(Symptom::kUnderPast);
  return gpu.Has(Symptom::kUnderRange) && always_so ? gpu.exam.path.hidden_hop : std::nullopt;
}

MaybeCause Unexplained(const Judgement& gpu) {
  if (!gpu.slow()) return std::nullopt;
  const v1::Cause cause = gpu.Has(Symptom::kUnderPast)      ? v1::CAUSE_SLOWER_THAN_BASELINE
                          : gpu.Has(Symptom::kUnderSibling) ? v1::CAUSE_SLOWER_THAN_SIBLINGS
                                                            : v1::CAUSE_UNKNOWN;
  const bool acceptable = std::ranges::all_of(gpu.symptoms, [](const Symptom& symptom) {
    return symptom.kind == Symptom::kUnderPast || symptom.margin >= 1;
  });
  std::string words = "the cause is unknown";
  if (gpu.device().path_visibility() != v1::PATH_VISIBILITY_COMPLETE)
    words += ", and this host hides the PCIe path";
  if (const std::vector<std::string> suspects = Suspects(gpu.device()); !suspects.empty())
    words += "; possible causes are that " + ListInWords(suspects);
  return LikelyCause{
      cause, words,
      std::string("Reseat the card; on a cloud, stop and start the instance to get another host.") +
          (acceptable ? " To accept this speed, use 'gpuferry runs baseline'." : "")};
}

// From the best evidence to the weakest.
constexpr std::array kCauseOrder = {
    TrainedDownLink,
    WrongNode,
    OwnCause<Symptom::kReported>,
    OtherWork</*kSeen=*/true>,
    SlowCopyEngine,
    DoubtfulHop,
    HiddenHop,
    OtherWork</*kSeen=*/false>,
    OwnCause<Symptom::kSlowDirection>,
    Unexplained,
    OwnCause<Symptom::kBadLink>,
    OwnCause<Symptom::kSlowPageable>,
    OwnCause<Symptom::kUnjudged>,
};

LikelyCause FirstCause(const Judgement& gpu) {
  for (const auto rule : kCauseOrder) {
    if (const MaybeCause cause = rule(gpu)) return WithSuspectSetting(*cause, gpu.device());
  }
  return {};
}

std::string Sentence(const Judgement& gpu, const LikelyCause& cause) {
  const Figures& figures = gpu.exam.figures;
  std::vector<std::string> clauses = {fmt::format(
      "GPU {}: {}{}", gpu.device().index(), figures.pinned.InWords(), gpu.exam.path.expectation)};
  for (const Symptom& symptom : gpu.symptoms) clauses.push_back(symptom.words);
  clauses.push_back(cause.words);
  if (gpu.other_work && gpu.other_work->diagnosis.cause != cause.cause)
    clauses.push_back(gpu.other_work->diagnosis.words);
  if (gpu.exam.contended) {
    clauses.push_back(fmt::format(
        "that is low, but its fastest samples reach {}, as on a host with other tenants",
        figures.best_pinned.InWords()));
  }
  if (gpu.accepted)
    clauses.push_back("its baseline " + gpu.evidence.history->baseline().run_id() +
                      " accepts that");
  std::erase(clauses, "");
  return absl::StrJoin(clauses, "; ");
}

// The spec's floors are the daemon's, unless its user gave others.
std::optional<v1::Finding> JudgeByOwnFloors(const Judgement& gpu) {
  v1::CheckSpec own = gpu.evidence.spec.check();
  const v1::CheckSpec& daemons = *gpu.evidence.daemon_floors;
  if (own.min_h2d_bytes_per_second() == daemons.min_h2d_bytes_per_second())
    own.clear_min_h2d_bytes_per_second();
  if (own.min_d2h_bytes_per_second() == daemons.min_d2h_bytes_per_second())
    own.clear_min_d2h_bytes_per_second();
  const std::optional<Contention>& work = gpu.contention;
  return JudgeByFloors(gpu.device().index(), gpu.exam.figures.pinned.h2d,
                       gpu.exam.figures.pinned.d2h, own, work && work->seen ? work->share_left : 1);
}

}  // namespace

void ExplainCheck(const Evidence& evidence, Findings& findings) {
  if (!Figures::Of(evidence.gpu).complete()) return;
  const Judgement gpu(evidence);
  const LikelyCause cause = FirstCause(gpu);
  FindingBuilder finding = findings.Add("verdict", "{}.", Sentence(gpu, cause));
  SetVerdict(gpu.verdict, cause.cause, *finding);
  finding.Advise(cause.advice)
      .Value("h2d_bytes_per_second", gpu.exam.figures.pinned.h2d)
      .Value("d2h_bytes_per_second", gpu.exam.figures.pinned.d2h);
  if (const std::optional<RateRange>& range = gpu.exam.path.range) {
    finding.Value("expected_low_bytes_per_second", range->low)
        .Value("expected_high_bytes_per_second", range->high);
  }
  if (const std::optional<Rates>& sibling = gpu.exam.faster_sibling)
    finding.Value(kSiblingH2dKey, sibling->h2d).Value(kSiblingD2hKey, sibling->d2h);
  if (cause.suspect != v1::SETTING_UNSPECIFIED) finding->set_suspect_setting(cause.suspect);
  if (gpu.usual() != nullptr) *finding->mutable_usual() = *gpu.usual();
  if (gpu.other_work && (gpu.other_work->seen || gpu.other_work->diagnosis.cause == cause.cause))
    finding->set_beside_other_work(true);

  for (const Symptom& symptom : gpu.symptoms) {
    if (!symptom.sign.code.empty())
      ExplainSign(symptom.sign, symptom.sign.diagnosis.cause != cause.cause, findings);
  }
  if (const std::optional<v1::Finding> under = JudgeByOwnFloors(gpu))
    *findings.Add(under->code(), "") = *under;
  ExplainHostLoad(gpu.device(), gpu.usual(), findings);
}

bool IsSuspect(const Evidence& evidence) {
  if (!Figures::Of(evidence.gpu).complete()) return false;
  const Judgement gpu(evidence);
  return gpu.verdict != v1::VERDICT_PASS || JudgeByOwnFloors(gpu);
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
