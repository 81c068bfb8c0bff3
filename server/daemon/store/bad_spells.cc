// The part of the Store that says since when a GPU has been bad. A spell starts with a standard
// check that needs action and ends with one that passes. Each check in between stores the start.
#include <google/protobuf/util/time_util.h>

#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "server/daemon/store/store.h"

namespace gpuferry {
namespace {

using google::protobuf::Timestamp;

// Without the standard checks' index, the search has to be bounded.
constexpr int kRecentRecords = 2000;

class Earliest {
 public:
  void Add(const Timestamp& time) {
    if (time != Timestamp() && (!time_ || time < *time_)) time_ = time;
  }

  // Returns whether an earlier record may know of an earlier start. One without a start is the
  // first of its spell, or comes from 0.1.0.
  bool Add(const v1::CheckRecord& record) {
    if (record.verdict() == v1::VERDICT_PASS) return false;
    Add(record.bad_since_time());
    if (record.has_bad_since_time()) return false;
    if (NeedsAction(record.verdict(), record.likely_cause())) {
      Add(record.time());
      Add(record.usual().slower_since_time());
      for (const v1::Device& gpu : record.environment().devices()) Add(gpu.missing_since_time());
    }
    return true;
  }

  const std::optional<Timestamp>& time() const { return time_; }

 private:
  std::optional<Timestamp> time_;
};

}  // namespace

absl::StatusOr<std::optional<Timestamp>> Store::StartOfBadSpell(const v1::Device& gpu,
                                                                bool simulated) {
  Earliest start;
  if (gpu.uuid().empty()) {
    // It has no record of ever passing, so only the last check can say that it is still missing.
    ASSIGN_OR_RETURN(const std::vector<v1::CheckRecord> missing, MissingGpus(simulated));
    for (const v1::CheckRecord& record : missing) {
      const v1::Device& was = record.environment().devices(0);
      if (was.pci_bus_id() == gpu.pci_bus_id() && was.index() == gpu.index()) start.Add(record);
    }
    return start.time();
  }
  bool newest = true;
  bool open = true;
  RETURN_IF_ERROR(VisitChecks("gpu_uuid = ? AND standard", {gpu.uuid()}, [&](const auto& record) {
    // Retention spares a baseline, and may have removed passes that came after it.
    if (!std::exchange(newest, false) && record.baseline()) return false;
    return open = start.Add(record);
  }));
  if (!open) return start.time();
  // Retention may have left only checks that were not standard.
  RETURN_IF_ERROR(VisitChecks(
      "+gpu_uuid = ? AND NOT baseline AND checks.serial > (SELECT max(serial) FROM checks) - ? AND "
      "verdict > ?",
      {gpu.uuid(), kRecentRecords, v1::VERDICT_PASS}, [&](const v1::CheckRecord& record) {
        start.Add(record.bad_since_time());
        return false;
      }));
  return start.time();
}

absl::StatusOr<std::vector<v1::CheckRecord>> Store::ChecksSincePass(const std::string& gpu_uuid) {
  std::vector<v1::CheckRecord> checks;
  RETURN_IF_ERROR(VisitChecks("gpu_uuid = ? AND standard", {gpu_uuid}, [&](const auto& record) {
    // Retention spares a baseline, and may have removed passes that came after it.
    if (!checks.empty() && record.baseline() && record.verdict() != v1::VERDICT_PASS) return false;
    checks.push_back(record);
    return record.verdict() != v1::VERDICT_PASS &&
           (record.has_bad_since_time() || record.beside_other_work() ||
            NeedsAction(record.verdict(), record.likely_cause()));
  }));
  return checks;
}

absl::Status Store::AddBadSince(const std::string& id, v1::Finding& finding) {
  if (std::max(finding.verdict(), finding.standard_verdict()) <= v1::VERDICT_PASS)
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Run run, Summary(id));
  Earliest start;
  if (NeedsAction(finding.verdict(), finding.likely_cause()))
    start.Add(finding.usual().slower_since_time());
  for (const v1::Device* gpu : AllDevices(run.environment())) {
    if (gpu->index() != finding.gpu()) continue;
    ASSIGN_OR_RETURN(const std::optional<Timestamp> known, StartOfBadSpell(*gpu, run.simulated()));
    if (known) start.Add(*known);
    if (gpu->missing_since_time() < run.create_time()) start.Add(gpu->missing_since_time());
  }
  if (start.time()) *finding.mutable_bad_since_time() = *start.time();
  return absl::OkStatus();
}

}  // namespace gpuferry
