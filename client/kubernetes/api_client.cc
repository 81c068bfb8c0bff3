#include "client/kubernetes/api_client.h"

#include <absl/time/clock.h>
#include <httplib.h>
#include <nlohmann/json.hpp>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/version.h"
#include "lib/model/json.h"

namespace gpuferry {

using nlohmann::json;

absl::StatusOr<json> ApiClient::Get(const std::string& path) const { return Send({"GET", path}); }

absl::StatusOr<json> ApiClient::Patch(const std::string& path, const json& body) const {
  return Send({"PATCH", path, body.dump(), "application/merge-patch+json"});
}

absl::StatusOr<json> ApiClient::PatchCondition(const std::string& node,
                                               const json& condition) const {
  const json patch = {{"status", {{"conditions", json::array({condition})}}}};
  return Send({"PATCH", NodePath(node) + "/status", patch.dump(),
               "application/strategic-merge-patch+json"});
}

absl::StatusOr<json> ApiClient::Send(const Request& request) const {
  constexpr time_t kTimeoutSeconds = 5;
  constexpr uint64_t kLargestAnswer = 64 * kMiB;
  constexpr int kConflict = 409;
  ASSIGN_OR_RETURN(const std::string token, ReadFile(account_dir_ + "/token"));
  httplib::SSLClient client(host_, port_);
  client.set_ca_cert_path(account_dir_ + "/ca.crt");
  client.enable_server_certificate_verification(true);
  client.set_connection_timeout(kTimeoutSeconds);
  client.set_read_timeout(kTimeoutSeconds);
  client.set_write_timeout(kTimeoutSeconds);

  httplib::Request sent;
  sent.method = request.method;
  sent.path = request.path;
  sent.body = request.body;
  sent.headers = {{"Authorization", "Bearer " + Trim(token)},
                  {"Accept", request.accept},
                  {"Content-Type", request.content_type},
                  {"User-Agent", fmt::format("gpuferry/{}", Version())}};
  std::string body;
  sent.content_receiver = [&](const char* data, size_t size, uint64_t /*offset*/,
                              uint64_t /*all*/) {
    return body.append(data, size).size() <= kLargestAnswer;
  };
  const httplib::Result result = client.send(sent);
  const absl::Status bounded =
      body.size() > kLargestAnswer
          ? BadInput("it is larger than the limit of {}", FormatBytes(kLargestAnswer))
          : CheckNesting(body);
  RETURN_IF_ERROR(
      WithContext(fmt::format("the answer to {} {}", request.method, request.path), bounded));
  if (!result) {
    return Error(absl::StatusCode::kUnavailable, "cannot reach the API server at {} port {}: {}",
                 host_, port_, httplib::to_string(result.error()));
  }
  json answer = json::parse(body, nullptr, /*allow_exceptions=*/false);
  if (result->status / 100 == 2 && answer.is_object()) return answer;
  return Error(
      result->status == kConflict ? absl::StatusCode::kAborted : absl::StatusCode::kUnknown,
      "{} {}: status {}: {}", request.method, request.path, result->status,
      answer.is_object() ? answer.value("message", "") : "the answer is not JSON");
}

absl::Status UnexpectedAnswer(const std::exception& error) {
  return Error(absl::StatusCode::kUnknown, "unexpected answer from the API server: {}",
               error.what());
}

std::string NodePath(const std::string& name) { return "/api/v1/nodes/" + name; }

std::string ApiTime() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone());
}

}  // namespace gpuferry
