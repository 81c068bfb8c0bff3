#pragma once

#include "gpuferry/v1/environment.pb.h"
#include "gpuferry/v1/spec.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// The GPUs that the caller's own CUDA would show, in its order. A client on this host says so in
// `spec.gpus`, from which these entries are taken out:
//   "open:BUS_ID" for each GPU that it can open, if a cgroup or a container keeps it from some;
//   "visible:VALUE" with its CUDA_VISIBLE_DEVICES.
// Without either, they are all of `host.devices`.
absl::StatusOr<google::protobuf::RepeatedPtrField<v1::Device>> TakeCallersGpus(
    v1::RunSpec& spec, const v1::Environment& host);

}  // namespace gpuferry
