#pragma once

#include <functional>
#include <memory>

#include "server/daemon/rpc/access.h"
#include "server/daemon/rpc/api.h"

namespace grpc {
class Service;
}

namespace gpuferry {

using RpcCounter = std::function<void(const std::string& method, absl::StatusCode code)>;

// BenchmarkService over `api`, with every call checked against `security` and then counted.
std::shared_ptr<grpc::Service> MakeService(Api& api, EventLog& log, const Security& security,
                                           RpcCounter count);

}  // namespace gpuferry
