#include "client/compare/fleet_devices.h"

#include <absl/strings/str_join.h>

#include "client/commands/fleet_queries.h"
#include "client/render/fleet_devices.h"
#include "common/model/errors.h"
#include "common/model/labels.h"
#include "common/model/links.h"

namespace gpuferry {
namespace {

using Row = v1::FleetDeviceRow;

absl::Status Ask(HostCall& /*call*/, Connection& daemon, std::vector<Row>& rows) {
  rows = DeviceRowsOf(daemon.devices().environment());
  RETURN_IF_ERROR(ProblemOf(daemon.devices()));
  return rows.empty() ? absl::FailedPreconditionError("it lists no GPU") : absl::OkStatus();
}

Row FailureRow(bool unreachable) {
  Row row;
  row.set_state(unreachable ? v1::DEVICE_STATE_UNREACHABLE : v1::DEVICE_STATE_FAILED);
  return row;
}

absl::StatusOr<int> ListDevices(const Context& context, const FleetQuery& query) {
  ASSIGN_OR_RETURN(auto hosts, query.Collect<Row>(context, Ask, FailureRow));
  const v1::FleetDevices fleet = SumUpDevices(std::move(hosts));
  context.PrintRows(
      fleet, fleet.rows(), [&] { return RenderFleetDevices(fleet, context.out, context.details); },
      [](const Row& row) {
        return LeadingColumns{{"narrowest_link", DescribeLink(row.narrowest_link())},
                              {"path", DescribePath(row.device())},
                              {"pci_bus_id", row.device().pci_bus_id()},
                              {"serial", row.device().serial()},
                              {"labels", LabelsInWords(row.labels())},
                              {"oddities", absl::StrJoin(row.oddities(), "; ")}};
      });
  return WorstExitStatus(fleet.rows(), [&](const Row& row) {
    const bool warning = !row.oddities().empty() || row.state() == v1::DEVICE_STATE_UNUSABLE;
    if (row.state() == v1::DEVICE_STATE_LOST || (context.strict && warning)) return kExitVerdict;
    if (row.state() == v1::DEVICE_STATE_FAILED) return kExitRunFailed;
    return row.state() == v1::DEVICE_STATE_UNREACHABLE ? kExitUnreachable : kExitFine;
  });
}

}  // namespace

Command FleetDevicesCommand(const Context& context) {
  const auto query = std::make_shared<FleetQuery>();
  return {.name = "devices",
          .summary = "Sum up every host's GPUs, and name the odd and the lost ones.",
          .flags = query->Flags(),
          .action = [&context, query] { return ListDevices(context, *query); }};
}

}  // namespace gpuferry
