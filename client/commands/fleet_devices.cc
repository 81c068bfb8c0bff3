#include <absl/strings/str_join.h>

#include "client/commands/fleet_queries.h"
#include "lib/analysis/fleet/devices.h"
#include "lib/model/errors.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"

namespace gpuferry {
namespace {

using DeviceRow = v1::FleetDeviceRow;

absl::Status AskForDevices(HostCall& /*call*/, connect::Connection& daemon,
                           std::vector<DeviceRow>& rows) {
  rows = fleet::DeviceRowsOf(daemon.devices().environment());
  RETURN_IF_ERROR(ProblemOf(daemon.devices()));
  return rows.empty() ? absl::FailedPreconditionError("it lists no GPU") : absl::OkStatus();
}

DeviceRow DeviceFailureRow(bool unreachable) {
  DeviceRow row;
  row.set_state(unreachable ? v1::DEVICE_STATE_UNREACHABLE : v1::DEVICE_STATE_FAILED);
  return row;
}

absl::StatusOr<int> ListDevices(const Context& context, const FleetQuery& query) {
  ASSIGN_OR_RETURN(auto hosts, query.Collect<DeviceRow>(context, AskForDevices, DeviceFailureRow));
  const v1::FleetDevices fleet = fleet::SumUpDevices(std::move(hosts));
  context.Show(output::OutputOf(fleet));
  return WorstExitStatus(fleet.rows(), [&](const DeviceRow& row) {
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
