#include "tests/support/simulated.h"

#include <algorithm>
#include <filesystem>

#include "lib/model/cases.h"
#include "lib/model/checks.h"
#include "lib/model/run.h"
#include "lib/model/spec_file.h"
#include "server/experiments/registry.h"
#include "server/gpu/simulator/sim_machine.h"
#include "server/worker/job.h"
#include "tests/support/status.h"

namespace gpuferry {

Policy TestPolicy() { return {.host = {.memory_bytes = 64 * kGiB}}; }

worker::v1::Inventory InventoryOf(const std::string& simulation) {
  return MakeSimMachine(Must(SimConfig::Parse(simulation)))->Probe();
}

v1::RunSpec SpecOf(std::string spec) {
  std::ranges::replace(spec, '\'', '"');
  return Must(ParseSpec(spec));
}

v1::Run Simulate(const std::string& simulation, const std::string& spec,
                 const std::vector<v1::CheckRecord>& past) {
  return RunOn(*MakeSimMachine(Must(SimConfig::Parse(simulation))), spec, past);
}

v1::Run RunOn(Machine& machine, const std::string& spec, const std::vector<v1::CheckRecord>& past) {
  const worker::v1::Inventory inventory = machine.Probe();
  const Admitted admitted = Must(Admit(SpecOf(spec), inventory, TestPolicy()));
  worker::v1::Job job;
  job.set_open_ahead(true);
  *job.mutable_spec() = admitted.spec;
  job.mutable_devices()->Add(admitted.devices.begin(), admitted.devices.end());
  job.set_scratch_dir(std::filesystem::temp_directory_path());
  for (const v1::Device* gpu : AllDevices(inventory.environment())) *job.add_neighbours() = *gpu;
  for (const v1::CheckRecord& record : past) {
    worker::v1::GpuHistory& history =
        (*job.mutable_histories())[record.environment().devices(0).uuid()];
    *(record.baseline() ? history.mutable_baseline() : history.add_checks()) = record;
  }

  v1::Run run;
  run.set_id("r1");
  run.set_simulated(true);
  *run.mutable_spec() = admitted.spec;
  *run.mutable_environment()->mutable_devices() = job.devices();
  const std::atomic<bool> cancelled = false;
  v1::Event last;
  *last.mutable_ended() = RunJob(job, machine, cancelled, [&](const worker::v1::Reply& reply) {
                            if (reply.has_event()) ApplyEvent(reply.event(), run);
                          }).ended();
  ApplyEvent(last, run);
  if (const std::optional<v1::Finding> answer = AnswerOf(run)) *run.add_findings() = *answer;
  return run;
}

bool Has(const v1::Run& run, const std::string& code) {
  return std::ranges::count(run.findings(), code, &v1::Finding::code) > 0;
}

v1::Finding FindingOf(const v1::Run& run, const std::string& code, uint32_t gpu) {
  std::string others = run.error().message();
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == code && finding.gpu() == gpu) return finding;
    others += fmt::format("\n{}: {}", finding.code(), finding.message());
  }
  throw std::runtime_error(fmt::format("no finding {} among {}", code, others));
}

v1::Measurement CaseOf(const v1::Run& run, const std::string& name) {
  std::string others = run.error().message();
  for (const v1::Measurement& measurement : run.measurements()) {
    if (DescribeCase(measurement) == name) return measurement;
    others += "\n" + DescribeCase(measurement);
  }
  throw std::runtime_error(fmt::format("no case {} among {}", name, others));
}

}  // namespace gpuferry
