#include "lib/analysis/fleet/members.h"

#include <algorithm>
#include <cmath>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"

namespace gpuferry::fleet {
namespace {

using Cohorts = std::map<std::pair<std::string, std::string>, Cohort>;

void SetError(const HostResult& host, v1::FleetRow& row) {
  row.set_status(host.status);
  if (!row.has_message() || row.likely_cause() != v1::CAUSE_GPU_MISSING)
    row.set_message(host.error.message());
  if (host.error.has_reason()) row.set_reason(host.error.reason());
  if (host.error.has_fault()) row.set_fault(host.error.fault());
}

void Apply(const v1::Finding& finding, FleetGpu& member) {
  v1::FleetRow& row = member.row;
  if (finding.has_skip_reason()) member.skip_reason = finding.skip_reason();
  if (finding.has_skip_reason() && !finding.has_verdict()) row.set_status(v1::HOST_STATUS_FAILED);
  if (finding.has_likely_cause() && !row.has_likely_cause())
    row.set_likely_cause(finding.likely_cause());
  if (finding.has_likely_cause() && !finding.has_verdict() && !finding.has_skip_reason() &&
      member.warning == nullptr)
    member.warning = &finding;
  if (finding.skip_reason() == v1::ERROR_REASON_GPU_BUSY) row.set_status(v1::HOST_STATUS_BUSY);
  if (finding.has_verdict()) {
    row.set_verdict(finding.verdict());
    member.verdict = &finding;
  }
  if (IsUnmetDemand(finding)) member.unmet = &finding;
  if (finding.severity() == v1::SEVERITY_FAILURE) row.set_verdict(v1::VERDICT_FAIL);
  if ((finding.severity() > v1::SEVERITY_INFO || finding.has_likely_cause()) && !row.has_message())
    row.set_message(finding.message());
}

FleetGpu Blank(const FleetDigest& fleet, const HostDigest& host) {
  FleetGpu member{.host = &host};
  const v1::Run& run = host.run();
  member.row.set_host(CleanUtf8(host.result.host));
  member.row.set_node(fleet.nodes[host.node]);
  member.row.set_status(host.result.status);
  member.row.set_simulated(run.simulated());
  if (!run.id().empty()) member.row.set_run_id(run.id());
  if (!run.environment().host().empty()) member.row.set_host_name(run.environment().host());
  return member;
}

void AddHost(const FleetGpu& blank, const std::string& label, std::deque<FleetGpu>& all,
             Cohorts& cohorts) {
  const HostDigest& host = *blank.host;
  const v1::Run& run = host.run();
  const bool whole = host.result.status == v1::HOST_STATUS_MEASURED ||
                     host.result.status == v1::HOST_STATUS_STORED;
  std::map<uint32_t, FleetGpu*> gpus;
  const auto member_of = [&](uint32_t gpu) -> FleetGpu& {
    if (!gpus.contains(gpu)) {
      FleetGpu& member = *(gpus[gpu] = &all.emplace_back(blank));
      member.device = host.device(gpu);
      member.row.set_gpu(gpu);
      if (member.device != nullptr) member.row.set_model(member.device->name());
      if (!whole) member.row.set_status(v1::HOST_STATUS_MEASURED);
    }
    return *gpus[gpu];
  };
  std::map<uint32_t, Cohort*> cohort_of;
  for (const v1::Device& device : run.environment().devices()) {
    // A verdict on one GPU stands, whatever became of the run.
    if (!whole && VerdictOn(run, device.index()) == nullptr) continue;
    FleetGpu& member = member_of(device.index());
    member.row.set_group(label.empty() ? device.name()
                                       : LabelOf(run, label).value_or("no " + label));
    cohort_of[device.index()] = &cohorts[{member.row.group(), device.name()}];
    cohort_of[device.index()]->members.push_back(&member);
  }
  for (const Timing& timing : host.timings) {
    const auto cohort = cohort_of.find(timing.gpu);
    if (timing.disturbed || cohort == cohort_of.end()) continue;
    FleetGpu* member = gpus[timing.gpu];
    member->has_figures = true;
    cohort->second->cases[timing.case_number].push_back({member, &timing});
  }
  bool error_has_row = whole && !gpus.empty();
  for (const v1::Finding& finding : run.findings()) {
    if (IsUnmetDemand(finding) && !finding.has_gpu()) {
      Apply(finding, all.emplace_back(blank));
      continue;
    }
    const bool needs_row =
        finding.has_verdict() || (finding.has_skip_reason() && (whole || run.has_verdict()));
    if (!needs_row && !gpus.contains(finding.gpu())) continue;
    FleetGpu& member = member_of(finding.gpu());
    Apply(finding, member);
    if (!whole && finding.has_skip_reason() && finding.skip_reason() == host.result.error.reason())
      SetError(host.result, member.row);
    error_has_row = error_has_row || whole || member.row.has_reason();
  }
  if (!error_has_row) SetError(host.result, all.emplace_back(blank).row);
  for (const v1::GpuHealth& unfit : run.unfit_gpus()) {
    const bool was_measured = gpus.contains(unfit.index());
    FleetGpu& member = member_of(unfit.index());
    if (!was_measured) member.row.set_status(host.result.status);
    member.unfit = &unfit;
    member.row.set_fitness(v1::FITNESS_UNFIT);
  }
  // A check has a finding for each of these.
  if (run.spec().has_check() || run.has_missed_call()) return;
  for (const v1::Device& device : run.environment().other_devices()) {
    if (!IsLost(device)) continue;
    FleetGpu& member = member_of(device.index());
    member.skip_reason = v1::ERROR_REASON_GPU_LOST;
    member.row.clear_model();
    member.row.set_message(
        fmt::format("GPU {} is missing: {}", device.index(), MessageOf(ProblemOf(device))));
  }
}

}  // namespace

compare::Sample Figure::AsSample() const {
  return {std::log(timing->seconds), timing->deviation, member->host->node};
}

std::vector<compare::Sample> SamplesOf(const std::vector<Figure>& figures) {
  std::vector<compare::Sample> samples(figures.size());
  std::ranges::transform(figures, samples.begin(), &Figure::AsSample);
  return samples;
}

FleetGpus::FleetGpus(const FleetDigest& fleet, const std::string& group_label) {
  Cohorts by_name;
  for (const HostDigest& host : fleet.hosts) AddHost(Blank(fleet, host), group_label, all, by_name);
  std::map<std::string, std::ptrdiff_t> sizes;
  for (auto& [names, cohort] : by_name) {
    std::tie(cohort.group, cohort.model) = names;
    sizes[cohort.group] += std::ssize(cohort.members);
    cohorts.push_back(std::move(cohort));
  }
  std::ranges::stable_sort(cohorts, {}, [&](const Cohort& cohort) {
    return std::tuple(-sizes[cohort.group], std::string_view(cohort.group),
                      -std::ssize(cohort.members));
  });
  for (const Cohort& cohort : cohorts) {
    if (groups.empty() || groups.back() != cohort.group) groups.push_back(cohort.group);
  }
}

}  // namespace gpuferry::fleet
