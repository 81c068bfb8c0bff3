#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "lib/base/status.h"

namespace gpuferry {

// Calls Kubernetes' API server as a pod's service account. A write that lost a race is ABORTED.
class ApiClient {
 public:
  struct Request {
    std::string method;
    std::string path;
    std::string body;
    std::string content_type = "application/json";
    std::string accept = "application/json";
  };

  // `account_dir` holds ca.crt and token. Both are read for each call, since the kubelet renews
  // them.
  ApiClient(std::string host, uint16_t port, std::string account_dir)
      : host_(std::move(host)), port_(port), account_dir_(std::move(account_dir)) {}

  absl::StatusOr<nlohmann::json> Send(const Request& request) const;
  absl::StatusOr<nlohmann::json> Get(const std::string& path) const;
  // With a JSON merge patch.
  absl::StatusOr<nlohmann::json> Patch(const std::string& path, const nlohmann::json& body) const;
  // Changes the Node's condition of that type, and leaves the others alone.
  absl::StatusOr<nlohmann::json> PatchCondition(const std::string& node,
                                                const nlohmann::json& condition) const;

 private:
  const std::string host_;
  const uint16_t port_;
  const std::string account_dir_;
};

// For an answer that lacks a field, or has one of another type.
absl::Status UnexpectedAnswer(const std::exception& error);

std::string NodePath(const std::string& name);

// The present time, in a form that the API takes for both a Time and a MicroTime.
std::string ApiTime();

}  // namespace gpuferry
