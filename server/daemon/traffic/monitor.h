#pragma once

#include <condition_variable>
#include <thread>

#include "server/daemon/traffic/gpu_sampler.h"
#include "server/daemon/traffic/narrow_links.h"
#include "server/daemon/traffic/reading.h"

namespace gpuferry {

class TrafficWatcher {
 public:
  virtual ~TrafficWatcher() = default;

  // It must not block.
  virtual void OnReading(const absl::StatusOr<v1::Traffic>& reading) = 0;
};

// The daemon's traffic thread. It keeps a sampler on each GPU that is in use, and gives watchers a
// reading each second. Thread-safe.
class TrafficMonitor {
 public:
  // Unless `always`, it samples only while it has a watcher. `launch` starts samplers.
  TrafficMonitor(bool always, WorkerLauncher launch, const DeviceInventory& inventory, Store& store,
                 NarrowLinks narrow_links, const Clock& clock)
      : always_(always),
        launch_(std::move(launch)),
        inventory_(inventory),
        store_(store),
        clock_(clock),
        narrow_links_(std::move(narrow_links)) {}

  void Start();
  // A watcher leaves by being destroyed.
  void Watch(std::weak_ptr<TrafficWatcher> watcher);
  // An error while the daemon has no GPUs. It waits for neither the driver nor the disk.
  absl::StatusOr<v1::Traffic> Reading() const;

  // One round of the thread's work, for tests that have not started it.
  void Tick();

 private:
  struct Subscription {
    std::weak_ptr<TrafficWatcher> watcher;
    double since = 0;
    // Absent before its first reading.
    std::optional<double> next_reading;
  };

  void Serve(const std::stop_token& stop);
  void Follow(const v1::Device& device, bool probed, std::optional<double> watched_since);
  // Whether each GPU's state is no older than that time, or has been waited for long enough.
  bool IsKnownSince(double time) const;
  void SendReadings();

  const bool always_;
  const WorkerLauncher launch_;
  const DeviceInventory& inventory_;
  Store& store_;
  const Clock& clock_;

  // Only the thread uses these. The samplers are by UUID.
  NarrowLinks narrow_links_;
  std::map<std::string, GpuSampler> samplers_;
  std::vector<std::string> present_;
  std::vector<Subscription> subscriptions_;
  uint64_t probes_ = 0;

  // Guards the two below.
  mutable std::mutex mutex_;
  std::vector<Subscription> joining_;
  SamplesOfGpus samples_;

  std::condition_variable_any joined_;
  std::jthread thread_;
};

}  // namespace gpuferry
