#include "server/daemon/metrics/metrics.h"

#include <absl/time/clock.h>

#include <algorithm>

#include "lib/model/names.h"
#include "lib/model/run.h"
#include "server/daemon/health/node_health.h"
#include "server/daemon/metrics/gpu_series.h"

namespace gpuferry {
namespace {

prometheus::Family<prometheus::Counter>& Counters(prometheus::Registry& registry,
                                                  const std::string& name,
                                                  const std::string& help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

prometheus::Gauge& OneGauge(prometheus::Registry& registry, const std::string& name,
                            const std::string& help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add({});
}

}  // namespace

Metrics::Metrics(Store& store, std::function<bool()> accepting, HealthPolicy health)
    : store_(store),
      health_(health),
      is_accepting_(std::move(accepting)),
      runs_(
          Counters(registry_, "gpuferry_runs_total", "Runs that ended since the daemon started.")),
      wrong_data_(Counters(registry_, "gpuferry_wrong_data_total",
                           "Runs that failed because data arrived wrong.")),
      worker_restarts_(Counters(registry_, "gpuferry_worker_restarts_total",
                                "Workers that had to be given up.")),
      rpcs_(Counters(registry_, "gpuferry_rpcs_total", "RPCs that were answered.")),
      durations_(prometheus::BuildHistogram()
                     .Name("gpuferry_run_duration_seconds")
                     .Help("How long runs took once they left the queue.")
                     .Register(registry_)),
      waiting_(OneGauge(registry_, "gpuferry_queued_runs", "Runs waiting in the queue.")),
      running_(OneGauge(registry_, "gpuferry_running_runs", "Runs in progress: 0 or 1.")),
      accepting_(OneGauge(registry_, "gpuferry_accepting_connections",
                          "Whether a new gRPC connection would be accepted.")),
      history_state_(prometheus::BuildGauge()
                         .Name("gpuferry_history_state")
                         .Help("1 for the state that the history is in, and 0 for the others.")
                         .Register(registry_)) {
  // increase() misses the first count of a series that did not exist before it.
  for (int state = v1::RUN_STATE_SUCCEEDED; state <= v1::RunState_MAX; ++state)
    runs_.Add({{"outcome", NameOf(static_cast<v1::RunState>(state))}});
  for (const char* source : {"check", "experiment"}) wrong_data_.Add({{"source", source}});
  for (const WorkerLoss loss : kWorkerLosses) worker_restarts_.Add({{"reason", NameOf(loss)}});
}

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  const std::shared_ptr<const Snapshot> snapshot = CurrentSnapshot();
  accepting_.Set(is_accepting_() ? 1 : 0);
  const v1::HistoryState now = store_.status().state();
  for (int state = v1::HISTORY_STATE_OK; state <= v1::HistoryState_MAX; ++state) {
    history_state_.Add({{"state", NameOf(static_cast<v1::HistoryState>(state))}})
        .Set(state == now ? 1 : 0);
  }
  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  if (snapshot == nullptr) return families;
  std::ranges::copy(snapshot->gpu_series, std::back_inserter(families));
  std::ranges::move(HealthSeries(JudgeNode(snapshot->inventory, snapshot->gpus,
                                           {absl::Now(), health_.stale_seconds, now})),
                    std::back_inserter(families));
  return families;
}

// The history is read without the lock, which the inventory and so every RPC can wait for.
std::shared_ptr<const Metrics::Snapshot> Metrics::CurrentSnapshot() const {
  std::unique_lock lock(mutex_);
  if (snapshot_ != nullptr || !inventory_.has_environment()) return snapshot_;
  const auto fresh = std::make_shared<Snapshot>();
  fresh->inventory = inventory_;
  const uint64_t changes = changes_;
  lock.unlock();
  fresh->gpu_series = GpuSeries(fresh->inventory, store_);
  fresh->gpus = JudgeGpus(fresh->inventory.environment(), health_.expect_gpus, store_);
  lock.lock();
  if (changes == changes_) snapshot_ = fresh;
  return fresh;
}

void Metrics::OnInventory(const worker::v1::Inventory& inventory) {
  const std::lock_guard guard(mutex_);
  inventory_ = inventory;
  ++changes_;
  snapshot_.reset();
}

void Metrics::OnHistoryChanged() {
  const std::lock_guard guard(mutex_);
  ++changes_;
  snapshot_.reset();
}

void Metrics::OnQueue(size_t waiting, bool running) {
  waiting_.Set(static_cast<double>(waiting));
  running_.Set(running ? 1 : 0);
}

void Metrics::OnRunEnded(const v1::RunSpec& spec, const v1::Ended& ended, double seconds) {
  runs_.Add({{"outcome", NameOf(ended.state())}}).Increment();
  if (ended.error().reason() == v1::ERROR_REASON_WRONG_DATA)
    wrong_data_.Add({{"source", spec.check().standard() ? "check" : "experiment"}}).Increment();
  if (seconds <= 0) return;
  durations_
      .Add({{"experiment", NameOf(ExperimentOf(spec))}},
           prometheus::Histogram::BucketBoundaries{0.25, 0.5, 1, 2, 5, 15, 60, 300})
      .Observe(seconds);
}

void Metrics::OnWorkerLost(WorkerLoss loss) {
  worker_restarts_.Add({{"reason", NameOf(loss)}}).Increment();
}

void Metrics::OnRpc(const std::string& method, absl::StatusCode code) {
  rpcs_.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
}

}  // namespace gpuferry
