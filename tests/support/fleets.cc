#include "tests/support/fleets.h"

#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {

v1::Run OnHost(const std::string& name, v1::Run run,
               const std::map<std::string, std::string>& labels) {
  run.set_id("r-" + name);
  run.set_target(name);
  v1::Environment& host = *run.mutable_environment();
  host.mutable_labels()->insert(labels.begin(), labels.end());
  for (v1::Device& gpu : *host.mutable_devices())
    gpu.set_uuid(fmt::format("GPU-{}-{}", name, gpu.index()));
  return run;
}

v1::Run CheckOf(const std::string& simulation, size_t seed) {
  return Simulate(fmt::format("{},seed={}", simulation, seed), "{'check': {}}");
}

v1::Run Scaled(v1::Run run, double speed) {
  for (v1::Measurement& m : *run.mutable_measurements()) {
    m.set_median_seconds(m.median_seconds() / speed);
    m.set_ci_low_seconds(m.ci_low_seconds() / speed);
    m.set_ci_high_seconds(m.ci_high_seconds() / speed);
  }
  return run;
}

fleet::FleetDigest FleetOf(const std::vector<v1::Run>& runs) {
  std::vector<fleet::HostResult> hosts;
  hosts.reserve(runs.size());
  for (const v1::Run& run : runs) hosts.push_back(fleet::HostResult::Of(run));
  return Must(fleet::FleetDigest::Of(std::move(hosts)));
}

}  // namespace gpuferry
