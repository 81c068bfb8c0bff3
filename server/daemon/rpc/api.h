#pragma once

#include "server/daemon/health/health.h"
#include "server/daemon/runs/run_queue.h"

namespace gpuferry {

// What each unary RPC does, with no gRPC in it.
class Api {
 public:
  Api(const DeviceInventory& inventory, RunQueue& queue, Store& store, HealthPolicy health)
      : inventory_(inventory), queue_(queue), store_(store), health_(health) {}

  absl::Status Handle(const v1::ListDevicesRequest& request, v1::ListDevicesResponse& response);
  absl::Status Handle(const v1::CreateRunRequest& request, v1::CreateRunResponse& response);
  absl::Status Handle(const v1::GetRunRequest& request, v1::GetRunResponse& response);
  absl::Status Handle(const v1::ListRunsRequest& request, v1::ListRunsResponse& response);
  absl::Status Handle(const v1::CancelRunRequest& request, v1::CancelRunResponse& response);
  absl::Status Handle(const v1::DeleteRunRequest& request, v1::DeleteRunResponse& response);
  absl::Status Handle(const v1::SetBaselineRequest& request, v1::SetBaselineResponse& response);
  absl::Status Handle(const v1::ListChecksRequest& request, v1::ListChecksResponse& response);
  absl::Status Handle(const v1::GetStoredChecksRequest& request,
                      v1::GetStoredChecksResponse& response);
  absl::Status Handle(const v1::GetHealthRequest& request, v1::GetHealthResponse& response);

  RunQueue& queue() const { return queue_; }

 private:
  const DeviceInventory& inventory_;
  RunQueue& queue_;
  Store& store_;
  const HealthPolicy health_;
};

}  // namespace gpuferry
