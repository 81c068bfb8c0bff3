#include "server/experiments/offload/point.h"

#include <optional>

namespace gpuferry {
namespace {

// A kernel that takes longer than this is not waiting on its launch.
constexpr double kLaunchBoundSeconds = 50e-6;

constexpr LossReason kTooLittleData = {"too-little-data", "too little data",
                                       "there is too little data to pay for the calls",
                                       "batch small calls"};
constexpr LossReason kLowIntensity = {
    "too-little-arithmetic", "too little arithmetic per byte",
    "there is too little arithmetic per byte: even pinned copies alone outlast the CPU",
    "keep the data on the GPU"};
constexpr LossReason kCopies = {"copies", "the copies",
                                "the copies cost more than the kernel saves",
                                "make the copies cheaper with pinned memory and overlap"};
constexpr LossReason kPinnedCopies = {"copies", "the copies",
                                      "moving the data costs more than the kernel saves",
                                      "keep the data on the GPU"};
constexpr LossReason kSlowKernel = {"slow-kernel", "a slow kernel",
                                    "the kernel is no faster than the CPU even on resident data",
                                    "use a GPU that is faster at this arithmetic"};
constexpr LossReason kWideType = {
    "wide-type", "a wide type", "the type is wider than it may need to be: the GPU wins in 32 bits",
    "use 32 bits if they suffice"};

// `narrow` is the same point in 32 bits, and `smallest` the same series at its smallest size.
const LossReason& Diagnose(const OffloadPoint& point, const OffloadPoint& smallest,
                           const std::optional<OffloadPoint>& narrow) {
  if (narrow && narrow->Wins(narrow->plain)) return kWideType;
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

std::optional<OffloadPoint> Narrower(const Results& all, const v1::Measurement& wide) {
  if (wide.dtype() != v1::DTYPE_FLOAT64 && wide.dtype() != v1::DTYPE_INT64) return std::nullopt;
  const Results narrow = all.Where([&](const v1::Measurement& m) {
    return m.workload() == wide.workload() && m.elements() == wide.elements() &&
           m.shape() == wide.shape() && m.iterations() == wide.iterations() &&
           m.dtype() == (wide.dtype() == v1::DTYPE_FLOAT64 ? v1::DTYPE_FLOAT32 : v1::DTYPE_INT32);
  });
  return narrow.empty() ? std::nullopt : std::optional(OffloadPoint(narrow));
}

}  // namespace

bool IsCpu(const v1::Measurement& m) {
  return m.strategy() == v1::STRATEGY_CPU_SINGLE || m.strategy() == v1::STRATEGY_CPU_ALL;
}

bool IsFresh(v1::Allocation allocation) {
  return allocation == v1::ALLOCATION_FRESH || allocation == v1::ALLOCATION_FRESH_HUGE;
}

OffloadPoint::OffloadPoint(const Results& cases)
    : results(cases),
      cpu(cases.Where(IsCpu).Fastest()),
      pinned(cases.Of(v1::STRATEGY_PINNED)),
      resident(cases.Of(v1::STRATEGY_RESIDENT)),
      best(cases
               .Where([](const v1::Measurement& m) {
                 return !IsCpu(m) && m.strategy() != v1::STRATEGY_RESIDENT;
               })
               .Fastest()),
      plain(cases.Of(v1::STRATEGY_PAGEABLE) != nullptr ? cases.Of(v1::STRATEGY_PAGEABLE) : best) {}

std::vector<OffloadPoint> PointsOf(const Results& results, const std::string& axis) {
  std::vector<OffloadPoint> points;
  for (const Results& cases : results.GroupedBy({axis, "shape"})) points.emplace_back(cases);
  return points;
}

std::string WorkInWords(const v1::Measurement& m) {
  return fmt::format("{} {}", NameOf(m.dtype()), NameOf(m.workload()));
}

Results WithOneAllocation(const Results& results) {
  const Results once =
      results.Where([](const v1::Measurement& m) { return m.allocation() == v1::ALLOCATION_ONCE; });
  return once.empty() ? results.GroupedBy({"allocation"}).front() : once;
}

const LossReason* ReasonForLoss(const OffloadPoint& point, const OffloadPoint& smallest,
                                const Results& all) {
  return point.Loses(point.plain) ? &Diagnose(point, smallest, Narrower(all, *point.plain))
                                  : nullptr;
}

}  // namespace gpuferry
