#pragma once

#include "lib/base/status.h"

namespace grpc {
class ClientContext;
class Status;
}  // namespace grpc

namespace gpuferry::connect {

// The error of a finished call, with the daemon's reason and hint. Without a reason, it did not
// come from a daemon.
absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context);

}  // namespace gpuferry::connect
