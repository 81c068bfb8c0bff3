// Profiles that leave the program's calls out, and follow its copies.

#include <algorithm>

#include "lib/analysis/trace/profile.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

bool IsReplayed(const CopySpan& each) {
  return !IsSmall(*each.copy) && each.copy->work->host != HostSide::kFaulted;
}

bool HasRoom(const v1::Profile& profile) {
  return profile.operations_size() + 3 <= kMostOperations;
}

// The copy and a wait for the whole GPU. A library's staging comes before it, whichever way it
// goes.
void AddCopy(const CopySpan& each, Nanos host_time, v1::Profile& profile) {
  const Activity& copy = *each.copy;
  const Nanos moving = std::min(copy.work->end - copy.work->start, each.span.duration());
  const Nanos staging = std::min(copy.staging, each.span.duration() - moving);
  v1::Operation& operation = *profile.add_operations();
  DescribeCopy(copy, operation);
  operation.set_host_seconds(Seconds(host_time + staging));
  operation.set_pageable_seconds(Seconds(staging));
  operation.set_staging_seconds(Seconds(staging));
  operation.set_staging_bytes(staging > 0 ? copy.work->bytes : 0);
  operation.set_gpu_seconds(Seconds(moving));
  operation.set_stream(0);
  profile.add_operations()->set_kind(v1::OPERATION_KIND_WAIT);
}

}  // namespace

v1::Profile ProfileOfTimeline(const Timeline& timeline, Span span) {
  v1::Profile profile;
  Nanos now = span.start;
  for (const CopySpan& each : timeline.copies) {
    if (each.span.start < span.start || each.span.start >= span.end || !IsReplayed(each)) continue;
    if (!HasRoom(profile)) {
      span.end = now;
      break;
    }
    const Nanos before = timeline.kernels.Within({now, each.span.start});
    v1::Operation& kernels = *profile.add_operations();
    kernels.set_kind(v1::OPERATION_KIND_KERNEL);
    kernels.set_host_seconds(Seconds(each.span.start - now - before));
    kernels.set_gpu_seconds(Seconds(before + timeline.kernels.Within(each.span)));
    kernels.set_stream(1);
    AddCopy(each, before, profile);
    now = each.span.end;
  }
  if (profile.operations().empty()) return profile;
  // The list repeats, so what follows the last copy comes before the first.
  const Span tail = {now, std::max(now, span.end)};
  const Nanos computing = timeline.kernels.Within(tail);
  v1::Operation& kernels = *profile.mutable_operations(0);
  v1::Operation& copy = *profile.mutable_operations(1);
  kernels.set_host_seconds(kernels.host_seconds() + Seconds(tail.duration() - computing));
  kernels.set_gpu_seconds(kernels.gpu_seconds() + Seconds(computing));
  copy.set_host_seconds(copy.host_seconds() + Seconds(computing));
  profile.set_step_seconds(Seconds(tail.end - span.start));
  profile.set_threaded(true);
  return profile;
}

v1::Profile ProfileOfCopies(const std::vector<CopySpan>& copies) {
  v1::Profile profile;
  Nanos all = 0;
  for (const CopySpan& each : copies) all += IsReplayed(each) ? each.span.duration() : 0;
  // If there are too many, they are taken evenly from first to last.
  const double share = std::min(1.0, Seconds(kLongestReplayed) / 2 / Seconds(all));
  Nanos seen = 0;
  Nanos taken = 0;
  for (const CopySpan& each : copies) {
    if (!IsReplayed(each)) continue;
    seen += each.span.duration();
    if (Seconds(taken) >= share * Seconds(seen) ||
        Seconds(taken + each.span.duration()) > kLongestStepSeconds || !HasRoom(profile))
      continue;
    taken += each.span.duration();
    AddCopy(each, 0, profile);
  }
  profile.set_step_seconds(Seconds(taken));
  profile.set_partial(taken < all);
  if (taken < all) profile.set_steps(Seconds(taken) / Seconds(all));
  return profile;
}

}  // namespace gpuferry::trace
