// What went wrong and whose fault it is: on an absl::Status, and on the wire.
#pragma once

#include "gpuferry/v1/error.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// The key of a failed RPC's v1::ErrorDetail in its trailing metadata.
inline constexpr const char* kErrorDetailKey = "gpuferry-error-bin";

// An error with that reason, and the status code that goes with it.
absl::Status Failure(v1::ErrorReason reason, const std::string& message,
                     std::string_view hint = "");

// Adds a reason to an error that has none.
absl::Status WithReason(absl::Status status, v1::ErrorReason reason);
// The reason that was added, if any.
v1::ErrorReason ReasonOf(const absl::Status& status);

// An error without a reason gets one from its code, and that never blames the GPU.
v1::ErrorDetail ToDetail(const absl::Status& error);
absl::Status FromDetail(absl::StatusCode code, const v1::ErrorDetail& detail);

// The message, and any hint on a last line that begins "hint: ". Valid UTF-8.
std::string ErrorText(const absl::Status& error);
// The reverse, for the log of a daemon that could not start.
absl::Status ParseErrorText(absl::StatusCode code, const std::string& text);

// For the messages that have a `problem`: Device, ListDevicesResponse and the worker's Inventory.
template <typename Message>
void SetProblem(const absl::Status& problem, Message& message) {
  *message.mutable_problem_detail() = ToDetail(problem);
  message.set_problem(ErrorText(problem));
}

// OK if there is none.
template <typename Message>
absl::Status ProblemOf(const Message& message) {
  if (!message.has_problem_detail()) return absl::OkStatus();
  return FromDetail(absl::StatusCode::kFailedPrecondition, message.problem_detail());
}

}  // namespace gpuferry
