#include "lib/output/formats/outputs.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "lib/model/cases.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/documents.h"
#include "lib/output/runs/health.h"
#include "lib/output/traffic/documents.h"

namespace gpuferry::output {
namespace {

template <typename Whole, typename Row, typename Leading>
Output Shapes(const Whole& whole, const google::protobuf::RepeatedPtrField<Row>& rows,
              const Leading& leading) {
  Output output{whole, {rows.pointer_begin(), rows.pointer_end()}, Row::default_instance()};
  output.leading_columns = [leading](const google::protobuf::Message& row) {
    return leading(static_cast<const Row&>(row));
  };
  if constexpr (requires { DocumentOf(whole, LayoutLimits()); })
    output.document = [&whole](const LayoutLimits& limits) { return DocumentOf(whole, limits); };
  return output;
}

LeadingColumns NoColumns(const google::protobuf::Message& /*row*/) { return {}; }

template <typename Whole>
auto SidesOf(const Whole& whole) {
  return [&whole](const google::protobuf::Message& /*row*/) -> LeadingColumns {
    return {{"before", whole.before()},
            {"after", whole.after()},
            {"simulated", fmt::to_string(whole.simulated())}};
  };
}

std::string TimeIfSet(const google::protobuf::Timestamp& time) {
  return time.seconds() == 0 ? "" : FormatRfc3339(time);
}

}  // namespace

Output OutputOf(const v1::Run& run) {
  Output output =
      Shapes(run, run.measurements(), [&](const auto&) { return LeadingColumnsOf(run); });
  output.keep_whole = true;
  return output;
}

Output OutputOf(const v1::ListRunsResponse& list) {
  return Shapes(list, list.runs(), [](const v1::Run& run) -> LeadingColumns {
    return {{"create_time", FormatRfc3339(run.create_time())}, {"host", run.environment().host()},
            {"experiment", NameOf(ExperimentOf(run.spec()))},  {"recipe", run.spec().recipe()},
            {"labels", LabelsInWords(run.spec().labels())},    {"error", run.error().message()}};
  });
}

Output OutputOf(const v1::ListChecksResponse& history) {
  return Shapes(history, history.checks(), [](const v1::CheckRecord& check) -> LeadingColumns {
    const v1::Environment& host = check.environment();
    const v1::Device& gpu =
        host.devices().empty() ? v1::Device::default_instance() : host.devices(0);
    return {{"time", FormatRfc3339(check.time())},      {"host", host.host()},
            {"gpu", std::to_string(gpu.index())},       {"gpu_uuid", gpu.uuid()},
            {"link", DescribeLink(gpu.link())},         {"driver_version", host.driver_version()},
            {"cause", FieldText(check, "likely_cause")}};
  });
}

Output OutputOf(const v1::ListDevicesResponse& devices) {
  const v1::Environment& host = devices.environment();
  return Shapes(devices, host.devices(), [&](const v1::Device& device) -> LeadingColumns {
    return {{"host", host.host()},
            {"simulated", fmt::to_string(devices.simulated())},
            {"max_link", DescribeLink(device.max_link())},
            {"link", DescribeLink(device.link())},
            {"path", DescribePath(device)}};
  });
}

Output OutputOf(const v1::Traffic& reading) {
  Output output = Shapes(reading, reading.gpus(), [&](const v1::GpuTraffic& gpu) -> LeadingColumns {
    return {{"time", FormatRfc3339(reading.time())},
            {"host", reading.host()},
            {"simulated", fmt::to_string(reading.simulated())},
            {"link", DescribeLink(gpu.link())},
            {"max_link", DescribeLink(gpu.max_link())},
            {"processes", ProcessesInWords(gpu)}};
  });
  output.keep_whole = true;
  return output;
}

Output OutputOf(const v1::RecipeList& list) { return Shapes(list, list.recipes(), &NoColumns); }

Output OutputOf(const v1::Health& health) {
  return Shapes(health, health.gpus(), [&](const v1::GpuHealth& /*gpu*/) -> LeadingColumns {
    return {{"host", health.host()},
            {"simulated", fmt::to_string(health.simulated())},
            {"node_fitness", NameOf(health.fitness())}};
  });
}

Output OutputOf(const v1::Comparison& comparison) {
  return Shapes(comparison, comparison.cases(), SidesOf(comparison));
}

Output OutputOf(const v1::FleetChange& change) {
  Output output = Shapes(change, change.groups(), SidesOf(change));
  for (const auto* rows : {&change.nodes(), &change.came(), &change.went(), &change.repaired(),
                           &change.not_compared()})
    output.rows.insert(output.rows.end(), rows->pointer_begin(), rows->pointer_end());
  return output;
}

Output OutputOf(const v1::FleetReport& report, bool groups_first) {
  Output output = Shapes(report, report.rows(), &NoColumns);
  output.document = [&report, groups_first](const LayoutLimits& limits) {
    return DocumentOf(report, limits, groups_first);
  };
  return output;
}

Output OutputOf(const v1::FleetDevices& fleet) {
  return Shapes(fleet, fleet.rows(), [](const v1::FleetDeviceRow& row) -> LeadingColumns {
    return {{"narrowest_link", DescribeLink(row.narrowest_link())},
            {"path", DescribePath(row.device())},
            {"pci_bus_id", row.device().pci_bus_id()},
            {"serial", row.device().serial()},
            {"labels", LabelsInWords(row.labels())},
            {"oddities", absl::StrJoin(row.oddities(), "; ")}};
  });
}

Output OutputOf(const v1::FleetHealth& fleet) {
  return Shapes(fleet, fleet.rows(), [](const v1::FleetHealthRow& row) -> LeadingColumns {
    return {{"bad_since_time", TimeIfSet(row.bad_since_time())},
            {"cleared", CausesByGpu(row.cleared())}};
  });
}

Output OutputOf(const v1::FleetHistory& fleet) {
  return Shapes(fleet, fleet.rows(), [](const v1::FleetHistoryRow& row) -> LeadingColumns {
    return {{"check_time", TimeIfSet(row.check_time())},
            {"bad_since_time", TimeIfSet(row.bad_since_time())},
            {"slower_since_time", TimeIfSet(row.slower_since_time())},
            {"recovery_time", TimeIfSet(row.recovery_time())},
            {"changes", ChangesInWords(row.changes())}};
  });
}

Output OutputOf(const v1::FleetBaselines& fleet) {
  return Shapes(fleet, fleet.rows(), [](const v1::FleetBaselineRow& row) -> LeadingColumns {
    return {{"check_time", TimeIfSet(row.check_time())}};
  });
}

Output OutputOf(const v1::FleetTraffic& fleet) {
  return Shapes(fleet, fleet.rows(), [](const v1::FleetTrafficRow& row) {
    const v1::GpuTraffic& gpu = row.traffic();
    LeadingColumns columns = {{"link", DescribeLink(gpu.link())},
                              {"max_link", DescribeLink(gpu.max_link())},
                              {"processes", ProcessesInWords(gpu)}};
    for (const std::string& field : SingleFields(*v1::GpuTraffic::descriptor()))
      columns.emplace_back(field, row.has_traffic() ? FieldText(gpu, field) : "");
    return columns;
  });
}

}  // namespace gpuferry::output
