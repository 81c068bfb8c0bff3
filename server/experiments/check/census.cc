#include <absl/time/clock.h>
#include <fmt/ranges.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <set>

#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "server/experiments/check/verdict.h"

namespace gpuferry {
namespace {

using Gpus = std::vector<const v1::Device*>;

struct Missing {
  v1::Device gpu;
  v1::Verdict verdict;
  // Why it should be there, such as "its baseline has 8". Empty if the driver or the bus shows it.
  std::string expected_by;
};

bool IsSameCard(const v1::Device& a, const v1::Device& b) {
  return !a.uuid().empty() && a.uuid() == b.uuid();
}

bool IsSameCardOrSlot(const v1::Device& a, const v1::Device& b) {
  return IsSameCard(a, b) || (!a.pci_bus_id().empty() && a.pci_bus_id() == b.pci_bus_id());
}

class Census {
 public:
  explicit Census(const v1::Environment& now) {
    for (const v1::Device* gpu : AllDevices(now)) {
      taken_numbers_.insert(gpu->index());
      IsLost(*gpu) ? missing_.push_back({*gpu, v1::VERDICT_FAIL}) : present_.push_back(gpu);
    }
  }

  // A card that was replaced, or is hidden, leaves no shortfall.
  void Expect(const Gpus& earlier, v1::Verdict verdict, const std::string& expected_by) {
    if (IsAnotherMachine(earlier)) return;
    for (const v1::Device* was : earlier) {
      if (IsPresent(*was, IsSameCardOrSlot)) continue;
      Note(*was, earlier.size(), verdict, expected_by);
    }
    // After a move to another host, a slot's address says nothing.
    for (const v1::Device* was : earlier) {
      if (present_.size() + missing_.size() < earlier.size() && !IsPresent(*was, IsSameCard))
        Note(*was, earlier.size(), verdict, expected_by);
    }
  }

  void ExpectCount(uint32_t expected) {
    const std::string expected_by = fmt::format("--expect-gpus is {}", expected);
    for (size_t i = 0; present_.size() + i < expected; ++i) {
      if (i == missing_.size()) Add(v1::Device(), v1::VERDICT_FAIL, expected_by);
      if (std::exchange(missing_[i].verdict, v1::VERDICT_FAIL) != v1::VERDICT_FAIL)
        missing_[i].expected_by = expected_by;
    }
  }

  const std::vector<Missing>& missing() const { return missing_; }
  size_t present() const { return present_.size(); }

 private:
  template <typename Test>
  bool IsPresent(const v1::Device& was, Test same) const {
    return std::ranges::any_of(present_, [&](const v1::Device* gpu) { return same(was, *gpu); });
  }

  // As when a disk moves to another type of instance.
  bool IsAnotherMachine(const Gpus& earlier) const {
    const auto same_model = [](const v1::Device& a, const v1::Device& b) {
      return IsSameCard(a, b) || a.name() == b.name();
    };
    return !present_.empty() && std::ranges::none_of(earlier, [&](const v1::Device* was) {
      return IsPresent(*was, same_model);
    });
  }

  void Note(const v1::Device& was, size_t expected, v1::Verdict verdict,
            const std::string& expected_by) {
    auto known = std::ranges::find_if(
        missing_, [&](const Missing& gone) { return IsSameCardOrSlot(was, gone.gpu); });
    if (known == missing_.end()) {
      known = std::ranges::find_if(missing_, [](const Missing& gone) {
        return gone.gpu.uuid().empty() && !gone.gpu.has_pci_bus_id();
      });
    }
    if (known == missing_.end()) {
      if (present_.size() + missing_.size() < expected) Add(was, verdict, expected_by);
    } else if (known->gpu.uuid().empty()) {
      // The driver cannot identify a lost card, but an earlier check can.
      known->gpu.set_uuid(was.uuid());
      known->gpu.set_name(was.name());
      if (was.has_serial()) known->gpu.set_serial(was.serial());
    }
  }

  // The driver renumbers the GPUs that are left, so the old number may be another's now.
  void Add(v1::Device gpu, v1::Verdict verdict, const std::string& expected_by) {
    while (!taken_numbers_.insert(gpu.index()).second) gpu.set_index(gpu.index() + 1);
    if (gpu.name().empty()) gpu.set_name("unknown");
    if (!IsLost(gpu))
      *gpu.mutable_missing_since_time() =
          google::protobuf::util::TimeUtil::NanosecondsToTimestamp(absl::GetCurrentTimeNanos());
    SetProblem(Failure(v1::ERROR_REASON_GPU_LOST, "it is missing"), gpu);
    missing_.push_back({std::move(gpu), verdict, expected_by});
  }

  Gpus present_;
  std::vector<Missing> missing_;
  std::set<uint32_t> taken_numbers_;
};

v1::Finding Explain(const Missing& gone, size_t present) {
  std::vector<std::string> identity = {gone.gpu.uuid()};
  if (gone.gpu.has_serial()) identity.push_back("serial " + gone.gpu.serial());
  if (gone.gpu.has_pci_bus_id()) identity.push_back("at " + gone.gpu.pci_bus_id());
  std::erase(identity, "");
  const std::string name =
      fmt::format("GPU {}{}", gone.gpu.index(),
                  identity.empty() ? "" : fmt::format(" ({})", fmt::join(identity, ", ")));
  const v1::ErrorDetail& problem = gone.gpu.problem_detail();
  Findings findings(gone.gpu.index());
  std::string advice = "Look for Xid errors in dmesg; a power cycle may bring it back.";
  if (!identity.empty())
    advice += " If it was taken out on purpose, accept this check with 'gpuferry runs baseline'.";
  const bool lost = gone.expected_by.empty();
  FindingBuilder finding =
      lost ? findings.Add("gpu_lost", "{}: {}.", name, problem.message())
           : findings.Add("gpu_missing", "{} is missing: the host has {}, and {}.", name,
                          Counted(present, "GPU"), gone.expected_by);
  SetVerdict(gone.verdict, v1::CAUSE_GPU_MISSING, *finding);
  finding.Advise(lost ? problem.hint() : advice)
      .Subject("uuid", gone.gpu.uuid())
      .Subject("pci_bus_id", gone.gpu.pci_bus_id())
      ->set_skip_reason(v1::ERROR_REASON_GPU_LOST);
  return *finding;
}

// Why a GPU that the driver lists was left out. Hiding one is a choice, and no cause for a warning.
v1::Finding ExplainUnusable(const v1::Device& gpu) {
  if (!IsHidden(gpu)) return LeftOut(gpu.index(), gpu.problem_detail());
  return *Findings(gpu.index())
              .Add("gpu_hidden", "GPU {} is hidden from the daemon, and was not checked.",
                   gpu.index());
}

}  // namespace

std::vector<v1::Finding> TakeCensus(const v1::RunSpec& spec, const EarlierHosts& earlier,
                                    v1::Environment& now) {
  Census census(now);
  if (now.has_gpu_count()) {
    // A GPU that was already missing in the baseline is no longer expected.
    Gpus in_baseline = AllDevices(earlier.baseline);
    Gpus in_last = AllDevices(earlier.last);
    std::erase_if(in_last, [&](const v1::Device* gpu) {
      const auto accepts = [&](const v1::Device* then) {
        return IsLost(*then) && IsSameCardOrSlot(*then, *gpu) &&
               then->missing_since_time() == gpu->missing_since_time();
      };
      // A GPU that only --expect-gpus counted has no identity to match.
      const bool anonymous = gpu->uuid().empty() && gpu->pci_bus_id().empty();
      return IsLost(*gpu) && (anonymous || std::ranges::any_of(in_baseline, accepts));
    });
    std::erase_if(in_baseline, [](const v1::Device* gpu) { return IsLost(*gpu); });
    census.Expect(in_baseline, v1::VERDICT_FAIL,
                  fmt::format("its baseline has {}", in_baseline.size()));
    census.Expect(in_last, v1::VERDICT_WARN, fmt::format("it used to have {}", in_last.size()));
    census.ExpectCount(spec.check().expect_gpus());
  }

  std::vector<v1::Finding> findings;
  // A check of chosen GPUs says nothing of why others cannot be used.
  const bool of_all = std::ranges::all_of(now.other_devices(), &v1::Device::has_problem);
  for (const v1::Device& gpu : now.other_devices()) {
    if (of_all && !IsLost(gpu) && !gpu.uuid().empty()) findings.push_back(ExplainUnusable(gpu));
  }
  auto& others = *now.mutable_other_devices();
  others.erase(std::remove_if(others.begin(), others.end(), IsLost), others.end());
  for (const Missing& gone : census.missing()) {
    findings.push_back(Explain(gone, census.present()));
    *others.Add() = gone.gpu;
  }
  return findings;
}

}  // namespace gpuferry
