#include "server/experiments/offload/findings.h"

namespace gpuferry {
namespace {

// A kernel that takes longer than this is not waiting on its launch.
constexpr double kLaunchBoundSeconds = 50e-6;

constexpr LossReason kTooLittleData = {"too-little-data", "too little data",
                                       "there is too little data to pay for the calls",
                                       "batch small calls"};
constexpr LossReason kLowIntensity = {
    "too-little-arithmetic", "too little arithmetic per byte",
    "there is too little arithmetic per byte: even pinned copies take longer than the CPU",
    "keep the data on the GPU"};
constexpr LossReason kCopies = {"copies", "the copies",
                                "the copies cost more than the kernel saves",
                                "make the copies cheaper with pinned memory and overlap"};
constexpr LossReason kPinnedCopies = {"copies", "the copies",
                                      "moving the data costs more than the kernel saves",
                                      "keep the data on the GPU"};
constexpr LossReason kSlowKernel = {"slow-kernel", "a slow kernel",
                                    "the kernel is no faster than the CPU even without the copies",
                                    "use a GPU that is faster at this arithmetic"};
constexpr LossReason kWideType = {"wide-type", "a wide type",
                                  "64-bit values cost it too much: it wins in 32 bits",
                                  "use 32 bits if they suffice"};

// Whether the naive strategy wins at the same point in 32 bits.
bool WinsIn32Bits(const Results& all, const v1::Measurement& wide) {
  if (wide.dtype() != v1::DTYPE_FLOAT64 && wide.dtype() != v1::DTYPE_INT64) return false;
  const OffloadPoint narrow(
      all.Like(wide, {"workload", "elements", "shape", "iterations"})
          .With(wide.dtype() == v1::DTYPE_FLOAT64 ? v1::DTYPE_FLOAT32 : v1::DTYPE_INT32));
  return narrow.Wins(narrow.plain);
}

const LossReason& Diagnose(const OffloadPoint& point, const OffloadPoint& smallest) {
  if (point.resident != nullptr && !point.Wins(point.resident)) {
    const double each = point.resident->median_seconds() / point.resident->iterations();
    return each > kLaunchBoundSeconds ? kSlowKernel : kTooLittleData;
  }
  if (point.plain->median_seconds() / point.plain->iterations() < kLaunchBoundSeconds &&
      point.resident == nullptr)
    return kTooLittleData;
  // A quarter of the data, or less, takes over half the time.
  if (smallest.plain != nullptr && 4 * smallest.elements() <= point.elements() &&
      smallest.plain->median_seconds() > point.plain->median_seconds() / 2)
    return kTooLittleData;
  if (point.pinned != nullptr && point.resident != nullptr && !point.Wins(point.best) &&
      point.pinned->median_seconds() - point.resident->median_seconds() >=
          point.cpu->median_seconds())
    return kLowIntensity;
  const v1::Strategy strategy = point.plain->strategy();
  return strategy == v1::STRATEGY_PAGEABLE || strategy == v1::STRATEGY_STAGED ? kCopies
                                                                              : kPinnedCopies;
}

}  // namespace

bool IsCpu(const v1::Measurement& m) {
  return m.strategy() == v1::STRATEGY_CPU_SINGLE || m.strategy() == v1::STRATEGY_CPU_ALL;
}

OffloadPoint::OffloadPoint(const Results& cases)
    : results(cases),
      cpu(cases.Where(IsCpu).Fastest()),
      pinned(cases.Of(v1::STRATEGY_PINNED)),
      resident(cases.Of(v1::STRATEGY_RESIDENT)),
      best(cases.Where([&](const auto& m) { return !IsCpu(m) && &m != resident; }).Fastest()),
      plain(cases.Of(v1::STRATEGY_PAGEABLE) != nullptr ? cases.Of(v1::STRATEGY_PAGEABLE) : best) {}

std::vector<OffloadPoint> PointsOf(const Results& results, const std::string& axis) {
  std::vector<OffloadPoint> points;
  for (const Results& cases : results.GroupedBy({axis, "shape"})) points.emplace_back(cases);
  return points;
}

std::string ResidentInWords(const OffloadPoint& point) {
  return "With the data already on the GPU, it is " + SpeedInWords(point.resident, point.cpu) + ".";
}

std::string WorkInWords(const v1::Measurement& m) {
  return fmt::format("{} {}", NameOf(m.dtype()), NameOf(m.workload()));
}

Results WithOneAllocation(const Results& results) {
  const Results once = results.With(v1::ALLOCATION_ONCE);
  return once.empty() ? results.GroupedBy({"allocation"}).front() : once;
}

const LossReason* ReasonForLoss(const OffloadPoint& point, const OffloadPoint& smallest,
                                const Results& all) {
  if (!point.Loses(point.plain)) return nullptr;
  return WinsIn32Bits(all, *point.plain) ? &kWideType : &Diagnose(point, smallest);
}

}  // namespace gpuferry
