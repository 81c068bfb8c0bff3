#include "server/daemon/metrics/metrics.h"

#include "lib/model/names.h"
#include "lib/model/run.h"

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

Metrics::Metrics(Store& store, std::function<bool()> accepting,
                 std::function<std::optional<absl::Time>()> certificate_expiry)
    : store_(store),
      is_accepting_(std::move(accepting)),
      certificate_expiry_(std::move(certificate_expiry)),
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
      running_(OneGauge(registry_, "gpuferry_running_runs", "Runs in progress: 0 or 1.")) {
  // increase() misses the first count of a series that did not exist before it.
  for (int state = v1::RUN_STATE_SUCCEEDED; state <= v1::RunState_MAX; ++state)
    runs_.Add({{"outcome", NameOf(static_cast<v1::RunState>(state))}});
  for (const char* source : {"check", "experiment"}) wrong_data_.Add({{"source", source}});
  for (const WorkerLoss loss : kWorkerLosses) worker_restarts_.Add({{"reason", NameOf(loss)}});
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
