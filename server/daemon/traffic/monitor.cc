#include "server/daemon/traffic/monitor.h"

#include "lib/model/errors.h"

namespace gpuferry {

void TrafficMonitor::Start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { Serve(stop); });
}

void TrafficMonitor::Watch(std::weak_ptr<TrafficWatcher> watcher) {
  const std::lock_guard guard(mutex_);
  joining_.push_back({std::move(watcher), clock_.Now()});
  joined_.notify_one();
}

absl::StatusOr<v1::Traffic> TrafficMonitor::Reading() const {
  ASSIGN_OR_RETURN(const worker::v1::Inventory inventory, inventory_.Get());
  if (inventory.has_problem()) return ProblemOf(inventory);
  const std::shared_ptr<const health::Records> records = store_.Health(inventory_.simulated());
  const std::lock_guard guard(mutex_);
  return ReadingOf(inventory.environment(), *records, samples_);
}

void TrafficMonitor::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    Tick();
    std::unique_lock lock(mutex_);
    joined_.wait_for(lock, stop, std::chrono::milliseconds(subscriptions_.empty() ? 1000 : 100),
                     [this] { return !joining_.empty(); });
  }
}

void TrafficMonitor::Tick() {
  {
    const std::lock_guard guard(mutex_);
    std::ranges::move(std::exchange(joining_, {}), std::back_inserter(subscriptions_));
  }
  std::erase_if(subscriptions_, [](const Subscription& each) { return each.watcher.expired(); });
  std::optional<double> watched_since;
  if (!subscriptions_.empty()) watched_since = subscriptions_.back().since;

  const uint64_t probes = inventory_.probes();
  const bool probed = std::exchange(probes_, probes) != probes;
  const worker::v1::Inventory inventory = inventory_.Get().value_or(worker::v1::Inventory());
  for (auto& [uuid, sampler] : samplers_) sampler.Poll();
  present_.clear();
  for (const v1::Device& device : inventory.environment().devices()) {
    if (IsReachable(device)) Follow(device, probed, watched_since);
  }
  {
    const std::lock_guard guard(mutex_);
    for (const auto& [uuid, sampler] : samplers_) samples_[uuid] = sampler.samples();
  }
  SendReadings();
}

void TrafficMonitor::Follow(const v1::Device& device, bool probed,
                            std::optional<double> watched_since) {
  present_.push_back(device.uuid());
  GpuSampler& sampler = samplers_.try_emplace(device.uuid(), launch_, clock_).first->second;
  // Only this thread writes samples_, which still has the state at the last tick.
  const auto last = samples_.find(device.uuid());
  const bool was_in_use = last != samples_.end() && last->second.use == GpuSamples::Use::kInUse;
  const bool is_free = device.occupancy() == v1::OCCUPANCY_FREE;
  if ((probed && is_free) || (was_in_use && sampler.samples().use == GpuSamples::Use::kIdle))
    narrow_links_.OnIdle(device);
  narrow_links_.OnSamples(device, sampler.samples());

  const bool look_is_due =
      watched_since && (sampler.known_at() < *watched_since || clock_.Now() >= sampler.next_look());
  if (look_is_due || (always_ && probed && !is_free)) sampler.Start(device);
  if (!always_ && !watched_since) sampler.Stop();
}

bool TrafficMonitor::IsKnownSince(double time) const {
  constexpr double kLongestWaitSeconds = 5;
  return clock_.Now() >= time + kLongestWaitSeconds ||
         std::ranges::all_of(present_, [&](const std::string& uuid) {
           const GpuSampler& sampler = samplers_.at(uuid);
           return sampler.samples().use == GpuSamples::Use::kInUse || sampler.known_at() >= time;
         });
}

void TrafficMonitor::SendReadings() {
  const double now = clock_.Now();
  std::optional<absl::StatusOr<v1::Traffic>> reading;
  for (Subscription& subscription : subscriptions_) {
    const std::optional<double> due = subscription.next_reading;
    const std::shared_ptr<TrafficWatcher> watcher = subscription.watcher.lock();
    if (watcher == nullptr || !(due ? now >= *due : IsKnownSince(subscription.since))) continue;
    if (!reading) reading = Reading();
    watcher->OnReading(*reading);
    subscription.next_reading = std::max(due.value_or(now) + 1, now);
  }
}

}  // namespace gpuferry
