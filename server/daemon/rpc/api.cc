#include "server/daemon/rpc/api.h"

#include <absl/strings/numbers.h>

#include "lib/base/text.h"
#include "lib/model/errors.h"
#include "server/daemon/health/health.h"

namespace gpuferry {

absl::Status Api::Handle(const v1::ListDevicesRequest& /*request*/,
                         v1::ListDevicesResponse& response) {
  ASSIGN_OR_RETURN(const worker::v1::Inventory inventory, inventory_.Get());
  *response.mutable_environment() = inventory.environment();
  response.set_simulated(inventory_.simulated());
  *response.mutable_history() = store_.status();
  if (inventory.has_problem()) SetProblem(ProblemOf(inventory), response);
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::CreateRunRequest& request, v1::CreateRunResponse& response) {
  if (request.validate_only()) {
    response.mutable_run()->set_simulated(inventory_.simulated());
    ASSIGN_OR_RETURN(const Admitted admitted, queue_.Validate(request.spec()));
    *response.mutable_run()->mutable_spec() = admitted.spec;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string id, queue_.Submit(request.spec(), request.request_id()));
  ASSIGN_OR_RETURN(*response.mutable_run(), store_.Summary(id));
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::GetRunRequest& request, v1::GetRunResponse& response) {
  uint64_t cursor = 0;
  if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &cursor)) {
    return BadInput("page_token: {} did not come from this daemon", Quoted(request.page_token()));
  }
  v1::Run& run = *response.mutable_run();
  ASSIGN_OR_RETURN(run, store_.Summary(request.id()));
  ASSIGN_OR_RETURN(EventPage page, store_.Events(request.id(), cursor, UINT32_MAX));
  for (v1::Event& event : page.events) {
    // Stops at the summary's last event, so that the page and the summary agree.
    if (event.sequence() > run.last_sequence()) break;
    cursor = event.sequence();
    if (event.has_measurement())
      run.mutable_measurements()->Add(std::move(*event.mutable_measurement()));
    if (event.has_finding()) run.mutable_findings()->Add(std::move(*event.mutable_finding()));
  }
  if (cursor < run.last_sequence()) response.set_next_page_token(std::to_string(cursor));
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::ListRunsRequest& request, v1::ListRunsResponse& response) {
  ASSIGN_OR_RETURN(response, store_.List(request));
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::CancelRunRequest& request, v1::CancelRunResponse& response) {
  queue_.Cancel(request.id());
  ASSIGN_OR_RETURN(*response.mutable_run(), store_.Summary(request.id()));
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::DeleteRunRequest& request, v1::DeleteRunResponse& /*response*/) {
  return store_.Delete(request.id());
}

absl::Status Api::Handle(const v1::SetBaselineRequest& request, v1::SetBaselineResponse& response) {
  RETURN_IF_ERROR(store_.SetBaseline(request.id(), !request.clear()));
  ASSIGN_OR_RETURN(*response.mutable_run(), store_.Summary(request.id()));
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::ListChecksRequest& request, v1::ListChecksResponse& response) {
  ASSIGN_OR_RETURN(response, store_.ListChecks(request));
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::GetStoredChecksRequest& request,
                         v1::GetStoredChecksResponse& response) {
  ASSIGN_OR_RETURN(const worker::v1::Inventory inventory, inventory_.Get());
  ASSIGN_OR_RETURN(response, ChooseStoredChecks(request, inventory.environment(), store_));
  return absl::OkStatus();
}

absl::Status Api::Handle(const v1::GetHealthRequest& /*request*/, v1::GetHealthResponse& response) {
  ASSIGN_OR_RETURN(const worker::v1::Inventory inventory, inventory_.Get());
  *response.mutable_health() = CurrentHealth(inventory, health_, store_);
  return absl::OkStatus();
}

}  // namespace gpuferry
