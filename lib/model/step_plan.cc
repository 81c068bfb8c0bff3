#include "lib/model/step_plan.h"

#include <algorithm>

#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry {
namespace {

constexpr auto kRemoved = v1::OPERATION_KIND_UNSPECIFIED;
constexpr auto kKernel = v1::OPERATION_KIND_KERNEL;
constexpr auto kSend = v1::OPERATION_KIND_SEND;
constexpr auto kReceive = v1::OPERATION_KIND_RECEIVE;
constexpr auto kWait = v1::OPERATION_KIND_WAIT;

constexpr size_t kFewestPacked = 4;
// Packing costs the host this for each item, and a copy of the bytes.
constexpr double kPythonItemSeconds = 0.5e-6;
constexpr double kPackingRate = 5e9;
// Making a call costs compiled code next to nothing, so its time between copies is real work.
constexpr double kCompiledCallSeconds = 1e-6;
// Other threads move most of a staged copy, which spares the caller's caches this share of their
// refilling. benchmarks/README.md says how that was measured.
constexpr double kRefillSpared = 2.0 / 3;

// Each change returns whether it found anything to change.
class Planner {
 public:
  Planner(const v1::Profile& profile, v1::Framework framework, bool profiled)
      : profile_(profile), framework_(framework) {
    for (const v1::Operation& op : profile.operations()) {
      Action& action = plan_.actions.emplace_back(
          Action{.kind = op.kind(),
                 .host_seconds = op.host_seconds() - (profiled ? 0 : op.profiler_seconds()),
                 .gpu_seconds = op.gpu_seconds(),
                 .bytes = op.bytes(),
                 .memory = op.memory() == v1::MEMORY_PAGEABLE ? HostMemory::kPageable
                                                              : HostMemory::kPinned,
                 .fresh = op.fresh()});
      if (op.accelerated() && IsPageable(action)) action.memory = HostMemory::kStaged;
      if (op.has_stream()) action.stream = op.stream();
      if (op.has_after()) action.after = op.after();
    }
  }

  StepPlan Take() { return std::move(plan_); }

  bool Pin() {
    for (size_t i = 0; i < size(); ++i) {
      Action& action = at(i);
      Shorten(i, op(i).pageable_seconds());
      if (!StartsPageable(i)) continue;
      action.blocking = action.kind == kReceive && at(i + 1).kind != kWait;
      action.memory = HostMemory::kPinned;
      action.fresh = false;
      plan_.pinned_bytes = SaturatingAdd(plan_.pinned_bytes, action.bytes);
    }
    return plan_.pinned_bytes > 0;
  }

  bool Stage() {
    bool changed = false;
    for (size_t i = 0; i < size(); ++i) {
      Action& action = at(i);
      Shorten(i, op(i).staging_seconds() + kRefillSpared * op(i).refill_seconds());
      if (!StartsPageable(i) || action.bytes < kMiB || op(i).accelerated()) continue;
      action.memory = HostMemory::kStaged;
      changed = true;
    }
    return changed;
  }

  bool Accelerate() {
    if (std::ranges::any_of(profile_.operations(), &v1::Operation::accelerated)) return false;
    bool changed = false;
    for (size_t i = 0; i < size(); ++i) {
      Action& action = at(i);
      Shorten(i, kRefillSpared * op(i).refill_seconds());
      if (op(i).staging_bytes() >= kSmallestAcceleratedBytes) {
        Shorten(i, op(i).staging_seconds());
        action.staging_bytes = op(i).staging_bytes();
        changed = true;
      }
      if (IsPageable(action) && action.bytes >= kSmallestAcceleratedBytes) {
        action.memory = HostMemory::kStaged;
        changed = true;
      }
    }
    return changed;
  }

  // A wait is needed only for results, and once for several in a row.
  bool DropWaits() {
    bool changed = false;
    bool result_pending = false;
    // The first lap only learns what is pending from the step before.
    for (size_t i = 0; i < 2 * size(); ++i) {
      Action& action = at(i);
      result_pending = result_pending || (action.kind == kReceive && !action.blocking);
      if (action.kind != kWait || (once() && (i + 1) % size() == 0)) continue;
      const bool more_results = (i + 1) % size() != 0 && at(i + 1).kind == kReceive;
      if (result_pending && !more_results) {
        result_pending = false;
      } else if (i >= size()) {
        action.kind = kRemoved;
        changed = true;
      }
    }
    return changed;
  }

  bool SendAhead() {
    if (once() || std::ranges::count(plan_.actions, kKernel, &Action::kind) == 0) return false;
    bool changed = false;
    for (size_t i = 0; i < size(); ++i) {
      Action& send = at(i);
      if (send.kind != kSend || send.bytes <= kSmallCopyBytes || send.memory != HostMemory::kPinned)
        continue;
      send.ahead = changed = true;
      if (at(i + 1).kind == kWait && at(i + size() - 1).kind != kReceive) at(i + 1).kind = kRemoved;
      if (framework_ == v1::FRAMEWORK_JAX) {
        StageAfterLaunches(i);
      } else {
        plan_.pinned_bytes = SaturatingAdd(plan_.pinned_bytes, send.bytes);
      }
    }
    return changed;
  }

  bool Pack() {
    bool changed = false;
    std::vector<size_t> run;
    const auto end_run = [&] {
      if (run.size() >= kFewestPacked) PackRun(run);
      changed = changed || run.size() >= kFewestPacked;
      run.clear();
    };
    for (size_t i = 0; i < size(); ++i) {
      const Action& action = at(i);
      // Results can wait on the GPU while more kernels run, and inputs cannot.
      const bool collecting = !run.empty() && at(run[0]).kind == kReceive;
      if (action.kind == kWait || action.kind == kRemoved || (action.kind == kKernel && collecting))
        continue;
      const bool small = action.is_copy() && action.bytes <= kSmallCopyBytes;
      if (!run.empty() && (!small || action.kind != at(run[0]).kind)) end_run();
      if (small) run.push_back(i);
    }
    end_run();
    return changed;
  }

  bool HasLargeCopy() const {
    return std::ranges::any_of(profile_.operations(), [](const v1::Operation& operation) {
      return operation.bytes() > kSmallCopyBytes;
    });
  }

 private:
  static bool IsPageable(const Action& action) {
    return action.is_copy() && action.memory == HostMemory::kPageable;
  }
  // Whether the program's own array is pageable, whatever the framework does with it.
  bool StartsPageable(size_t index) {
    return at(index).is_copy() &&
           (at(index).memory != HostMemory::kPinned || op(index).staged_by_framework());
  }
  void Shorten(size_t index, double seconds) {
    at(index).host_seconds = std::max(0.0, at(index).host_seconds - seconds);
  }
  // With no next step, nothing can go ahead, and the last wait stays.
  bool once() const { return !profile_.loop(); }
  size_t size() const { return plan_.actions.size(); }
  Action& at(size_t index) { return plan_.actions[index % size()]; }
  const v1::Operation& op(size_t index) const {
    return profile_.operations(static_cast<int>(index));
  }

  // The framework still stages the next batch, but once this one's kernels are running.
  void StageAfterLaunches(size_t send) {
    size_t wait = send + 1;
    while (wait < size() && at(wait).kind != kWait && at(wait).kind != kReceive) ++wait;
    const double staging = std::min(at(send).host_seconds, op(send).pageable_seconds());
    at(send).host_seconds -= staging;
    at(wait).host_seconds += staging;
  }

  // The last copy of the run carries them all.
  void PackRun(const std::vector<size_t>& run) {
    const bool compiled = framework_ == v1::FRAMEWORK_CUDA;
    Action& packed = at(run.back());
    for (size_t i = 0; i + 1 < run.size(); ++i) {
      packed.bytes += at(run[i]).bytes;
      at(run[i]).kind = kRemoved;
      if (at(run[i] + 1).kind == kWait) at(run[i] + 1).kind = kRemoved;
      double& gap = at(run[i + 1]).host_seconds;
      gap -= std::min(gap, compiled ? kCompiledCallSeconds : kCopyCallSeconds);
    }
    if (framework_ != v1::FRAMEWORK_JAX) packed.memory = HostMemory::kPageable;
    packed.host_seconds += static_cast<double>(packed.bytes) / kPackingRate +
                           (compiled ? 0 : kPythonItemSeconds * static_cast<double>(run.size()));
  }

  const v1::Profile& profile_;
  v1::Framework framework_;
  StepPlan plan_;
};

bool Apply(v1::Fix fix, v1::Framework framework, Planner& planner) {
  switch (fix) {
    case v1::FIX_ACCELERATE:
      return planner.Accelerate();
    case v1::FIX_PACK:
      return planner.Pack();
    case v1::FIX_STAGE:
      return planner.Stage();
    case v1::FIX_PIN:
      return planner.Pin();
    case v1::FIX_ASYNC:
      planner.Pin();
      return planner.DropWaits();
    case v1::FIX_AHEAD:
      if (Allows(framework, v1::FIX_PIN)) planner.Pin();
      return planner.SendAhead();
    case v1::FIX_ALL:
      planner.Pin();
      planner.SendAhead();
      planner.DropWaits();
      return planner.Pack() && planner.HasLargeCopy();
    default:
      return true;
  }
}

}  // namespace

StepPlan RecordedPlan(const v1::Profile& profile) {
  return Planner(profile, v1::FRAMEWORK_CUDA, /*profiled=*/true).Take();
}

std::optional<StepPlan> PlanOf(const v1::Profile& profile, v1::Framework framework, v1::Fix fix) {
  Planner planner(profile, framework, /*profiled=*/false);
  if (profile.threaded() && IsUpperBound(fix)) return std::nullopt;
  if (!Allows(framework, fix) || !Apply(fix, framework, planner)) return std::nullopt;
  return planner.Take();
}

}  // namespace gpuferry
