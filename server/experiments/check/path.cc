#include "server/experiments/check/path.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/model/links.h"

namespace gpuferry {
namespace {

// The lowest passing share of a link's raw rate, by generation from 1. Healthy machines reach from
// 50% (a K80 in a cloud) to 90%, and virtual machines on PCIe 5 dip under 60%.
constexpr std::array kLowestShare = {0.475, 0.475, 0.475, 0.55, 0.50, 0.50, 0.50};
constexpr double kHighestShare = 0.93;
// A hop that is the only limit gives at least this share of its raw rate.
constexpr double kSaturatedShare = 0.7;
// One CPU thread encrypts every copy, at about 4 to 5 GB/s.
constexpr double kLowestConfidentialRate = 2e9;
constexpr uint32_t kFewestOrdinaryLanes = 4;

double Raw(const v1::Link& link) { return RawBytesPerSecond(link).value_or(0); }

// No slot in use today is generation 1, or generation 2 when both ends can do 4 or later.
bool IsFarTooOld(const v1::Link& link, const v1::Link& best) {
  return (link.generation() == 1 && best.generation() > 1) ||
         (link.generation() == 2 && best.generation() >= 4);
}

// A board may join two chips with fewer lanes, or one generation less, than both have.
bool CouldBeTheBoard(const v1::Hop& hop) {
  return !IsFarTooOld(hop.link(), hop.max_link()) &&
         hop.link().generation() + 1 >= hop.max_link().generation() &&
         std::ranges::none_of(hop.other_branches(), [&](const v1::Link& other) {
           return IsBetterLink(other, hop.link());
         });
}

class PathJudge {
 public:
  explicit PathJudge(const GpuResults& gpu)
      : device_(gpu.device), rates_(Figures::Of(gpu).pinned) {}

  PathJudgement Judge() {
    if (Raw(device_.link()) == 0) {
      return {.expectation = " over a link whose generation and width are unknown"};
    }
    if (rates_.h2d > Raw(device_.link())) {
      return {
          .range = RangeOf(device_.link()),
          .expectation = fmt::format(", more than {} carries, so it has another link to the host",
                                     DescribeLink(device_.link()))};
    }
    // A path that carries more than its narrowest hop could is not what it says it is.
    const bool believable = rates_.higher() <= Raw(NarrowestLink(device_));
    const v1::Link& narrowest = believable ? NarrowestLink(device_) : device_.link();
    const bool limited_above = Raw(narrowest) < Raw(device_.link());
    SetRange(narrowest, limited_above);
    result_.may_be_built_so =
        narrowest.width() >= kFewestOrdinaryLanes && narrowest.generation() >= 3;
    if (believable && device_.path_visibility() == v1::PATH_VISIBILITY_COMPLETE) {
      JudgeEveryHop(narrowest);
    } else {
      JudgeOwnLink();
      if (believable) FindDoubtfulHop();
      if (!limited_above) FindHiddenHop();
    }
    if (!result_.fault && narrowest.width() < kFewestOrdinaryLanes)
      result_.fault =
          Narrow(fmt::format("its path is wired with only {}", Counted(narrowest.width(), "lane")));
    return result_;
  }

 private:
  static RateRange RangeOf(const v1::Link& link) {
    return {kLowestShare.at(link.generation() - 1) * Raw(link), kHighestShare * Raw(link)};
  }

  static LikelyCause Narrow(std::string words) {
    return {v1::CAUSE_NARROW_WIRING, std::move(words),
            "Move the card to a wider slot or riser. If it is meant to be so, accept this check "
            "with 'gpuferry runs baseline'."};
  }

  void SetRange(const v1::Link& narrowest, bool limited_above) {
    RateRange range = RangeOf(narrowest);
    const std::string span =
        fmt::format("{} to {}", FormatNumber(range.low / 1e9), FormatRate(range.high));
    if (device_.confidential_computing()) {
      range.low = std::min(range.low, kLowestConfidentialRate);
      result_.expectation = fmt::format(
          ", where confidential computing sets the limit: that mode should give at least {}",
          FormatRate(range.low));
    } else if (limited_above) {
      result_.expectation = fmt::format(
          ", where the path sets the limit: a {} hop above its own {} link should give {}",
          DescribeLink(narrowest), DescribeLink(device_.link()), span);
    } else {
      result_.expectation = fmt::format(", where {} should give {}", DescribeLink(narrowest), span);
    }
    result_.range = range;
  }

  std::string HopInWords(int level) const {
    const v1::Hop& hop = device_.path(level);
    if (level == 0)
      return fmt::format("the card and its port can do {}", DescribeLink(hop.max_link()));
    return fmt::format("the hop at port {} runs at {} and both its ends can do {}", hop.port(),
                       DescribeLink(hop.link()), DescribeLink(hop.max_link()));
  }

  void JudgeEveryHop(const v1::Link& narrowest) {
    double wired = INFINITY;
    std::optional<int> worst;
    for (int level = 0; level < device_.path_size(); ++level) {
      const v1::Hop& hop = device_.path(level);
      bool down = IsBetterLink(hop.max_link(), hop.link());
      if (down && level > 0 && CouldBeTheBoard(hop)) {
        // If other branches run alike, the board is built so. Without other branches, it is
        // unknown.
        down = false;
        if (hop.other_branches().empty() && Raw(hop.link()) < Raw(device_.link())) DoubtHop(level);
      }
      wired = std::min(wired, Raw(down ? hop.max_link() : hop.link()));
      if (down && (!worst || Raw(hop.link()) < Raw(device_.path(*worst).link()))) worst = level;
    }
    result_.wired_bytes_per_second = wired;
    if (!worst) return;
    // Nothing is lost where a narrower hop, or encryption, is the limit anyway.
    const double allowed = device_.confidential_computing() ? kLowestConfidentialRate : wired;
    result_.fault = TrainedDown(HopInWords(*worst), Raw(narrowest) < kFailBelowShare * allowed
                                                        ? v1::VERDICT_FAIL
                                                        : v1::VERDICT_WARN);
    result_.fault->words += Raw(narrowest) < wired
                                ? fmt::format(", so it has {} of what its wiring allows",
                                              Percent(Raw(narrowest) / wired))
                                : ", though a narrower hop hides the loss";
    result_.fault_is_certain = true;
  }

  void DoubtHop(int level) {
    result_.fault = TrainedDown("", v1::VERDICT_WARN);
    result_.fault->words =
        HopInWords(level) + ", so it has trained down or the board is built that way";
  }

  // Without the port, a link that trained down looks like a lesser slot. Clouds wire eight lanes on
  // purpose.
  void JudgeOwnLink() {
    const v1::Link& link = device_.link();
    const v1::Link& best = device_.max_link();
    if (link.generation() < best.generation()) {
      result_.fault_is_certain = IsFarTooOld(link, best);
      const std::string reason = fmt::format("the card can do {}", DescribeLink(best));
      result_.fault = TrainedDown(reason, v1::VERDICT_FAIL);
      if (result_.fault_is_certain) return;
      result_.fault->verdict = v1::VERDICT_WARN;
      result_.fault->words = fmt::format(
          "{}, so the link has trained down or the slot is older; this host does not show which",
          reason);
    } else if (link.width() * 2 < best.width()) {
      result_.fault = Narrow(fmt::format(
          "it has {} of the card's {} lanes, and this host hides whether that is the wiring",
          link.width(), best.width()));
    }
  }

  void FindDoubtfulHop() {
    for (int level = 1; level < device_.path_size(); ++level) {
      const v1::Hop& hop = device_.path(level);
      if (!IsBetterLink(hop.max_link(), hop.link())) continue;
      result_.doubtful_hop = TrainedDown(HopInWords(level), v1::VERDICT_WARN);
      if (!result_.fault && !CouldBeTheBoard(hop) && Raw(hop.link()) < Raw(device_.link()))
        result_.fault = result_.doubtful_hop;
    }
  }

  void FindHiddenHop() {
    for (const auto& [generation, lanes] : {std::pair(4, 16), std::pair(3, 16), std::pair(3, 8)}) {
      v1::Link hop;
      hop.set_generation(generation);
      hop.set_width(lanes);
      if (Raw(hop) >= Raw(device_.link()) || rates_.lower() < kSaturatedShare * Raw(hop) ||
          rates_.higher() > kHighestShare * Raw(hop)) {
        continue;
      }
      result_.hidden_hop = LikelyCause{
          v1::CAUSE_PATH_HIDDEN,
          fmt::format(
              "this host hides the path, and a hop of {} or {} x{} would give these figures",
              DescribeLink(hop), generation + 1, lanes / 2),
          "Compare it with another instance of its type. If they agree, accept this check with "
          "'gpuferry runs baseline'."};
    }
  }

  const v1::Device& device_;
  Rates rates_;
  PathJudgement result_;
};

}  // namespace

PathJudgement JudgePath(const GpuResults& gpu) { return PathJudge(gpu).Judge(); }

LikelyCause TrainedDown(const std::string& reason, v1::Verdict verdict) {
  return {v1::CAUSE_LINK_TRAINED_DOWN, "the link has trained down, as " + reason,
          "Reseat the card and its riser; on a cloud, stop and start the instance to get another "
          "host.",
          verdict};
}

}  // namespace gpuferry
