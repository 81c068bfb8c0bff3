#include "lib/connect/rpc_status.h"

#include <grpcpp/client_context.h>

#include "lib/model/errors.h"

namespace gpuferry::connect {

absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto trailer = trailers.find(kErrorDetailKey);
  if (v1::ErrorDetail detail;
      trailer != trailers.end() &&
      detail.ParseFromArray(trailer->second.data(), static_cast<int>(trailer->second.size())))
    return FromDetail(code, detail);

  const std::string text = status.error_message();
  // gRPC refuses a large request before the daemon sees it, with the code of a full queue.
  if (text.find("Received message larger") != std::string::npos) {
    return WithHint(BadInput("the request is larger than this daemon's limit ({})", text),
                    "give fewer sizes, or start gpuferryd with a larger --max-request-size");
  }
  return {code, text};
}

}  // namespace gpuferry::connect
