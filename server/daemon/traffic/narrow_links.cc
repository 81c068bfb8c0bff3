#include "server/daemon/traffic/narrow_links.h"

#include <spdlog/spdlog.h>

#include "lib/base/text.h"
#include "lib/model/times.h"
#include "server/daemon/traffic/ceiling.h"

namespace gpuferry {

void NarrowLinks::OnSamples(const v1::Device& device, const GpuSamples& samples) {
  const std::optional<v1::Link> loaded = samples.LoadedLink(kSamplesInMean);
  const std::shared_ptr<const health::Records> records = store_.Health(simulated_);
  const health::GpuRecord* record = health::Find(*records, device);
  if (!loaded || record == nullptr || record->health().needs_action()) return;
  const std::optional<v1::Link> good = LastGoodLink(*record);
  if (!good || !IsBetterLink(*good, *loaded)) return;

  const health::Evidence evidence{.kind = health::Evidence::kNarrowLink,
                                  .cause = v1::CAUSE_LINK_TRAINED_DOWN,
                                  .time = TimestampNow(),
                                  .link = *loaded};
  const auto advance = [&](health::Records& latest) {
    health::GpuRecord& own = health::FindOrAdd(latest, device);
    own = health::Advance(std::move(own), evidence);
    return absl::OkStatus();
  };
  // A history that cannot be written says so itself, and makes the node's health unknown.
  if (store_.ChangeHealth(simulated_, advance).ok()) {
    spdlog::warn("GPU {} runs at {} under load, and had {} at its last pass", device.index(),
                 DescribeLink(*loaded), DescribeLink(*good));
  }
}

void NarrowLinks::OnIdle(const v1::Device& device) {
  const std::shared_ptr<const health::Records> records = store_.Health(simulated_);
  const health::GpuRecord* record = health::Find(*records, device);
  if (queue_ == nullptr || record == nullptr || !record->health().has_narrow_link() ||
      UnixSeconds(record->last_check().time()) > UnixSeconds(record->health().spell().start_time()))
    return;
  // A check that gave way to the next job left no record, and is tried again.
  constexpr double kRetrySeconds = 30;
  const auto [asked, is_first] = asked_at_.try_emplace(device.uuid(), clock_.Now());
  if (!is_first && clock_.Now() < asked->second + kRetrySeconds) return;
  asked->second = clock_.Now();

  v1::RunSpec check;
  check.mutable_check();
  check.set_when_busy(v1::WHEN_BUSY_YIELD);
  check.add_gpus(std::to_string(device.index()));
  const absl::Status status = queue_->Submit(check, "", [](v1::RunState /*state*/) {}).status();
  if (!status.ok()) spdlog::error("a check was refused: {}", Printable(MessageOf(status)));
}

}  // namespace gpuferry
