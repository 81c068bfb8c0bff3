#include "server/experiments/check/verdict.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "common/model/checks.h"
#include "common/model/run.h"

namespace gpuferry {
namespace {

// The lowest passing share of the link's raw rate, by generation from 1. Healthy machines reach
// from 57% (a K80) to 90%, and virtual machines on PCIe 5 dip under 60%. A link that trained down
// to half speed cannot reach 50%.
constexpr std::array kLowestShare = {0.55, 0.55, 0.55, 0.55, 0.50, 0.50, 0.50};
constexpr double kHighestShare = 0.93;
// Below this part of the lowest passing figure, a warning becomes a failure.
constexpr double kFailBelowRange = 0.75;
// Against a sibling or the GPU's own past.
constexpr double kWarnBelowPeer = 0.85;
constexpr double kFailBelowPeer = 0.65;

struct Figures {
  double h2d = 0;
  double d2h = 0;
  // The fastest samples. Other tenants of a host slow some samples, and a fault slows them all.
  double best_h2d = 0;
  double best_d2h = 0;

  static Figures Of(const GpuResults& gpu) {
    Figures figures;
    for (const v1::Measurement* m : Results(gpu.measurements).Where(IsHeadline)) {
      const bool sending = m->direction() == v1::DIRECTION_H2D;
      (sending ? figures.h2d : figures.d2h) = m->bytes_per_second();
      (sending ? figures.best_h2d : figures.best_d2h) =
          static_cast<double>(m->bytes()) / m->min_seconds();
    }
    return figures;
  }

  bool complete() const { return h2d > 0 && d2h > 0; }
  double ShareOf(const Figures& other) const { return std::min(h2d / other.h2d, d2h / other.d2h); }
  double BestShareOf(const Figures& other) const {
    return Figures{best_h2d, best_d2h}.ShareOf(other);
  }
  std::string InWords() const {
    return fmt::format("{} in and {} out", FormatNumber(h2d / 1e9), FormatRate(d2h));
  }
};

struct Diagnosis {
  v1::Cause cause = v1::CAUSE_UNSPECIFIED;
  std::string words;
  std::string advice;
};

bool IsBetter(const v1::Link& link, const v1::Link& own) {
  return (own.has_width() && link.width() > own.width()) ||
         (own.has_generation() && link.generation() > own.generation());
}

class Judge {
 public:
  explicit Judge(const Evidence& evidence)
      : evidence_(evidence), device_(evidence.gpu.device), figures_(Figures::Of(evidence.gpu)) {}

  void Write(Findings& findings) {
    if (!figures_.complete()) return;
    AgainstExpectation();
    AgainstSiblings();
    AgainstPast();
    AgainstOwnLimits();
    const bool disturbed = evidence_.results().First(&v1::Measurement::disturbed) != nullptr;
    if (disturbed) verdict_ = v1::VERDICT_WARN;  // Disturbed figures are no evidence.

    std::string message =
        fmt::format("GPU {} moves {}{}", device_.index(), figures_.InWords(), expectation_);
    if (!symptoms_.empty()) message += "; " + ListInWords(symptoms_);
    const Diagnosis diagnosis = verdict_ == v1::VERDICT_PASS ? Diagnosis{} : Diagnose(disturbed);
    if (!diagnosis.words.empty()) message += "; " + diagnosis.words;
    FindingBuilder finding = findings.Add("verdict", message + ".");
    finding.Verdict(verdict_, diagnosis.cause)
        .Advise(diagnosis.advice)
        .Value("h2d_bytes_per_second", figures_.h2d)
        .Value("d2h_bytes_per_second", figures_.d2h);
    if (const auto raw = RawBytesPerSecond(device_.link())) {
      finding.Value("expected_low_bytes_per_second", Lowest(*raw))
          .Value("expected_high_bytes_per_second", kHighestShare * *raw);
    }
  }

 private:
  double Lowest(double raw) const { return raw * kLowestShare.at(device_.link().generation() - 1); }

  void Raise(v1::Verdict verdict, const std::string& symptom) {
    verdict_ = std::max(verdict_, verdict);
    if (!symptom.empty()) symptoms_.push_back(symptom);
  }

  void AgainstExpectation() {
    const v1::CheckSpec& spec = evidence_.spec.check();
    const std::optional<double> raw = RawBytesPerSecond(device_.link());
    if (raw) {
      expectation_ =
          fmt::format(", where {} should give {} to {}", DescribeLink(device_.link()),
                      FormatNumber(Lowest(*raw) / 1e9), FormatRate(kHighestShare * *raw));
      if (figures_.h2d > *raw)
        expectation_ = fmt::format(", more than {} carries, so it has another link to the host",
                                   DescribeLink(device_.link()));
    } else {
      expectation_ = " over a link whose generation and width are unknown";
    }
    for (const auto& [rate, floor, way] :
         {std::tuple(figures_.h2d, spec.min_h2d_bytes_per_second(), "in"),
          std::tuple(figures_.d2h, spec.min_d2h_bytes_per_second(), "out")}) {
      if (floor > 0) {
        if (rate < floor)
          Raise(v1::VERDICT_FAIL,
                fmt::format("that is under your floor of {} {}", FormatRate(floor), way));
      } else if (raw && rate < Lowest(*raw)) {
        Raise(rate < kFailBelowRange * Lowest(*raw) ? v1::VERDICT_FAIL : v1::VERDICT_WARN, "");
      }
    }
    unjudged_ = !raw && spec.min_h2d_bytes_per_second() <= 0 &&
                spec.min_d2h_bytes_per_second() <= 0 && evidence_.reference == nullptr;
    if (unjudged_) Raise(v1::VERDICT_WARN, "");
  }

  void AgainstPeer(const Figures& peer, const v1::Link& link, const std::string& whom,
                   v1::Cause cause) {
    if (IsBetter(link, device_.link())) {
      better_link_ = fmt::format("{} ran at {}", whom, DescribeLink(link));
      Raise(v1::VERDICT_WARN, "");
    }
    const double at_best = figures_.BestShareOf(peer);
    if (at_best >= kWarnBelowPeer) return;
    Raise(at_best < kFailBelowPeer ? v1::VERDICT_FAIL : v1::VERDICT_WARN,
          fmt::format("that is {} of {} ({})", Percent(figures_.ShareOf(peer)), whom,
                      peer.InWords()));
    slower_than_ = cause;
  }

  void AgainstSiblings() {
    std::vector<const GpuResults*> siblings;
    for (const GpuResults& other : evidence_.all) {
      if (other.device.uuid() != device_.uuid() && other.device.name() == device_.name() &&
          Figures::Of(other).complete())
        siblings.push_back(&other);
    }
    if (siblings.empty()) return;
    std::ranges::sort(siblings, {}, [](const GpuResults* gpu) { return Figures::Of(*gpu).h2d; });
    const GpuResults& typical = *siblings[siblings.size() / 2];
    AgainstPeer(Figures::Of(typical), typical.device.link(),
                fmt::format("its sibling GPU {}", typical.device.index()),
                v1::CAUSE_SLOWER_THAN_SIBLINGS);
  }

  void AgainstPast() {
    const v1::CheckRecord* past = evidence_.reference;
    if (past == nullptr || past->environment().devices().empty()) return;
    AgainstPeer(
        {past->h2d_bytes_per_second(), past->d2h_bytes_per_second()},
        past->environment().devices(0).link(),
        fmt::format("its {} {}", past->baseline() ? "baseline" : "last pass", past->run_id()),
        v1::CAUSE_SLOWER_THAN_BASELINE);
  }

  // A cloud host may wire a card with eight lanes on purpose, so that alone is no fault.
  void AgainstOwnLimits() {
    const v1::Link& link = device_.link();
    const bool narrow = link.has_width() && link.width() * 2 < device_.max_link().width();
    if (narrow || (link.has_generation() && link.generation() < device_.max_link().generation())) {
      if (better_link_.empty())
        better_link_ =
            fmt::format("the card and its slot can do {}", DescribeLink(device_.max_link()));
      Raise(v1::VERDICT_WARN, "");
    }
  }

  Diagnosis Diagnose(bool disturbed) const {
    if (disturbed)
      return {v1::CAUSE_OTHER_PROCESS,
              "another process was using the GPU, so this is no verdict on the machine",
              "Check again when the GPU is free."};
    if (!better_link_.empty()) {
      return {v1::CAUSE_LINK_TRAINED_DOWN,
              fmt::format("the link has trained down, as {}", better_link_),
              "Reseat the card and its riser; on a cloud, stop and start the instance to get "
              "another host."};
    }
    const v1::Measurement* node =
        evidence_.results()
            .Where([](const v1::Measurement& m) {
              return m.has_numa_node() && m.direction() == v1::DIRECTION_H2D;
            })
            .HighestRate();
    if (node != nullptr && figures_.h2d < kWarnBelowPeer * node->bytes_per_second()) {
      return {v1::CAUSE_WRONG_NUMA_NODE,
              fmt::format("the memory is on the wrong NUMA node, as node {} gives {}",
                          node->numa_node(), RateOf(*node)),
              fmt::format("Run GPU jobs under numactl --cpunodebind={0} --membind={0}, and let "
                          "their cpuset include that node.",
                          node->numa_node())};
    }
    if (device_.pcie_replays_in_run() > 0) {
      return {v1::CAUSE_PCIE_REPLAYS,
              fmt::format("the link is losing packets, with {} during the check",
                          Counted(device_.pcie_replays_in_run(), "replay")),
              "Reseat the card, or report the host to your provider."};
    }
    if (!device_.throttling().empty()) {
      return {v1::CAUSE_THROTTLING,
              fmt::format("the GPU is throttling ({})", absl::StrJoin(device_.throttling(), ", ")),
              "Look at its cooling and power with nvidia-smi -q -d PERFORMANCE."};
    }
    if (unjudged_ && !slower_than_)
      return {v1::CAUSE_LINK_UNKNOWN, "there is no range to judge it by",
              "Make NVML available, or set floors with --min-h2d and --min-d2h."};
    return {slower_than_.value_or(v1::CAUSE_UNKNOWN), "the cause is unknown",
            "Check again; if it stays slow, look for other load on the host's memory or PCIe bus, "
            "and at its IOMMU settings."};
  }

  const Evidence& evidence_;
  const v1::Device& device_;
  Figures figures_;
  v1::Verdict verdict_ = v1::VERDICT_PASS;
  bool unjudged_ = false;
  std::string expectation_;
  std::vector<std::string> symptoms_;
  std::string better_link_;
  std::optional<v1::Cause> slower_than_;
};

}  // namespace

void ExplainCheck(const Evidence& evidence, Findings& findings) { Judge(evidence).Write(findings); }

void ExplainLostGpu(const v1::Device& device, Findings& findings) {
  const v1::ErrorDetail& problem = device.problem_detail();
  if (problem.reason() != v1::ERROR_REASON_GPU_LOST) return;
  findings
      .Add("gpu_lost", fmt::format("GPU {}: {}.", device.index(), problem.message()),
           v1::SEVERITY_FAILURE)
      .Advise(problem.hint())
      .SkipReason(problem.reason());
}

}  // namespace gpuferry
