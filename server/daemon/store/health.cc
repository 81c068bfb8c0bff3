// The part of the Store that keeps each GPU's health record. Removing a run never touches one.
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "lib/model/checks.h"
#include "lib/model/times.h"
#include "server/daemon/store/store.h"

namespace gpuferry {

std::shared_ptr<const health::Records> Store::Health(bool simulated) const {
  const std::lock_guard guard(health_mutex_);
  return health_.at(simulated);
}

void Store::Publish(bool simulated, health::Records records) {
  if (std::optional<UnfitCopy>& copy = unfit_copies_.at(simulated)) copy->Update(records);
  const std::lock_guard guard(health_mutex_);
  health_.at(simulated) = std::make_shared<health::Records>(std::move(records));
}

absl::Status Store::LoadHealth() {
  for (const bool simulated : {false, true}) {
    ASSIGN_OR_RETURN(
        health::Records records,
        writer_->Records<health::GpuRecord>(
            "SELECT body FROM health WHERE simulated = ? ORDER BY rowid", {simulated}));
    Publish(simulated, std::move(records));
  }
  return absl::OkStatus();
}

absl::Status Store::OpenUnfitCopies(const std::string& path) {
  for (const bool simulated : {false, true}) {
    UnfitCopy& copy = unfit_copies_.at(simulated).emplace(path, simulated);
    RETURN_IF_ERROR(ChangeHealth(simulated, [&](health::Records& records) {
      copy.Restore(records);
      return absl::OkStatus();
    }));
    copy.Update(*Health(simulated));
  }
  return absl::OkStatus();
}

bool Store::IsStored(bool simulated, const health::Records& records) const {
  return std::ranges::equal(records, *Health(simulated), [](const auto& a, const auto& b) {
    return google::protobuf::util::MessageDifferencer::Equals(a, b);
  });
}

absl::Status Store::WriteHealth(bool simulated, const health::Records& records) {
  if (IsStored(simulated, records)) return absl::OkStatus();
  // In place, so that the records stay near the start of the file, which a cut is likely to spare.
  int64_t row = simulated ? 1 : 0;
  for (const health::GpuRecord& record : records) {
    RETURN_IF_ERROR(
        writer_->Execute("REPLACE INTO health (rowid, simulated, body) VALUES (?, ?, ?)",
                         {row, simulated, Blob{ToRecord(record)}}));
    row += 2;
  }
  return writer_->Execute("DELETE FROM health WHERE simulated = ? AND rowid >= ?",
                          {simulated, row});
}

absl::Status Store::ChangeHealth(bool simulated, const HealthChange& change) {
  const std::lock_guard guard(write_mutex_);
  health::Records records = *Health(simulated);
  RETURN_IF_ERROR(change(records));
  if (IsStored(simulated, records)) return absl::OkStatus();
  RETURN_IF_ERROR(file_->WriteAndSync([&] { return WriteHealth(simulated, records); }));
  Publish(simulated, std::move(records));
  return absl::OkStatus();
}

absl::Status Store::NoteLostEvidence() {
  for (const bool simulated : {false, true}) {
    health::Records records = *Health(simulated);
    for (health::GpuRecord& record : records)
      record = health::Advance(std::move(record), {health::Evidence::kLoss});
    RETURN_IF_ERROR(WriteHealth(simulated, records));
  }
  return absl::OkStatus();
}

absl::Status Store::AcceptMissingGpus(const v1::Run& baseline, const std::string& user,
                                      health::Records& records) {
  const auto now = TimestampNow();
  for (const v1::Device& gpu : baseline.environment().other_devices()) {
    const health::GpuRecord* found = IsLost(gpu) ? health::Find(records, gpu) : nullptr;
    // Wrong data has to be cleared by name.
    if (found == nullptr || found->presence() != stored::v1::PRESENCE_MISSING ||
        found->health().cause() != v1::CAUSE_GPU_MISSING)
      continue;
    health::FindOrAdd(records, gpu) =
        health::Advance(*found, {.kind = health::Evidence::kClearing, .time = now, .user = user});
  }
  return WriteHealth(baseline.simulated(), records);
}

}  // namespace gpuferry
