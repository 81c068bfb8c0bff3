#include "lib/model/errors.h"

#include <absl/strings/cord.h>

#include <algorithm>
#include <array>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr const char* kReasonPayload = "gpuferry/reason";
constexpr std::string_view kHintLine = "\nhint: ";

constexpr v1::Fault kNobody = v1::FAULT_UNSPECIFIED;

struct ReasonRow {
  v1::ErrorReason reason;
  absl::StatusCode code;
  v1::Fault fault;
};

using enum absl::StatusCode;

// clang-format off
constexpr std::array kReasons = std::to_array<ReasonRow>({
    {v1::ERROR_REASON_INVALID_REQUEST,   kInvalidArgument,    v1::FAULT_REQUEST},
    {v1::ERROR_REASON_RUN_NOT_FOUND,     kNotFound,           v1::FAULT_REQUEST},
    {v1::ERROR_REASON_UNAUTHENTICATED,   kUnauthenticated,    v1::FAULT_REQUEST},
    {v1::ERROR_REASON_PERMISSION_DENIED, kPermissionDenied,   v1::FAULT_REQUEST},
    {v1::ERROR_REASON_OUT_OF_RESOURCES,  kResourceExhausted,  v1::FAULT_REQUEST},
    {v1::ERROR_REASON_TIMEOUT,           kDeadlineExceeded,   v1::FAULT_REQUEST},
    {v1::ERROR_REASON_UNSUPPORTED,       kFailedPrecondition, v1::FAULT_REQUEST},
    {v1::ERROR_REASON_FILE_UNUSABLE,     kAborted,            v1::FAULT_REQUEST},
    {v1::ERROR_REASON_WRONG_DATA,        kDataLoss,           v1::FAULT_GPU},
    {v1::ERROR_REASON_GPU_ERROR,         kInternal,           v1::FAULT_GPU},
    {v1::ERROR_REASON_GPU_LOST,          kFailedPrecondition, v1::FAULT_GPU},
    {v1::ERROR_REASON_WORKER_STUCK,      kFailedPrecondition, v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_CUDA_UNUSABLE,     kFailedPrecondition, v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_WORKER_CRASHED,    kInternal,           v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_WORKER_HUNG,       kDeadlineExceeded,   v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_HISTORY_UNUSABLE,  kInternal,           v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_HISTORY_DAMAGED,   kDataLoss,           v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_DAEMON_STOPPED,    kUnavailable,        v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_INTERNAL,          kInternal,           v1::FAULT_GPUFERRY},
    {v1::ERROR_REASON_DAEMON_STARTING,   kUnavailable,        kNobody},
    {v1::ERROR_REASON_QUEUE_FULL,        kResourceExhausted,  kNobody},
    {v1::ERROR_REASON_GPU_BUSY,          kUnavailable,        kNobody},
    {v1::ERROR_REASON_CANCELLED,         kCancelled,          kNobody},
    {v1::ERROR_REASON_GPU_HIDDEN,        kFailedPrecondition, kNobody},
    {v1::ERROR_REASON_WRONG_PEER_DATA,   kDataLoss,           kNobody},
    {v1::ERROR_REASON_GPU_UNAVAILABLE,   kFailedPrecondition, kNobody},
});
// clang-format on
static_assert(kReasons.size() + 1 == v1::ErrorReason_ARRAYSIZE, "each reason needs a row");

const ReasonRow& RowOf(v1::ErrorReason reason) {
  const auto* row = std::ranges::find(kReasons, reason, &ReasonRow::reason);
  return row != kReasons.end() ? *row : RowOf(v1::ERROR_REASON_INTERNAL);
}

v1::ErrorReason DefaultReason(absl::StatusCode code) {
  switch (code) {
    case kInvalidArgument:
    case kOutOfRange:
      return v1::ERROR_REASON_INVALID_REQUEST;
    case kResourceExhausted:
      return v1::ERROR_REASON_OUT_OF_RESOURCES;
    case kUnauthenticated:
      return v1::ERROR_REASON_UNAUTHENTICATED;
    case kPermissionDenied:
      return v1::ERROR_REASON_PERMISSION_DENIED;
    case kCancelled:
      return v1::ERROR_REASON_CANCELLED;
    default:
      return v1::ERROR_REASON_INTERNAL;
  }
}

}  // namespace

absl::Status Failure(v1::ErrorReason reason, const std::string& message, std::string_view hint) {
  return WithReason(WithHint({RowOf(reason).code, message}, hint), reason);
}

absl::Status WithReason(absl::Status status, v1::ErrorReason reason) {
  if (ReasonOf(status) == v1::ERROR_REASON_UNSPECIFIED)
    status.SetPayload(kReasonPayload, absl::Cord(std::to_string(reason)));
  return status;
}

v1::ErrorReason ReasonOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kReasonPayload);
  return static_cast<v1::ErrorReason>(payload ? std::stoi(std::string(*payload)) : 0);
}

v1::ErrorDetail ToDetail(const absl::Status& error) {
  v1::ErrorDetail detail;
  detail.set_reason(ReasonOf(WithReason(error, DefaultReason(error.code()))));
  if (const v1::Fault fault = RowOf(detail.reason()).fault; fault != kNobody)
    detail.set_fault(fault);
  detail.set_message(CleanUtf8(MessageOf(error)));
  if (const std::string hint = HintOf(error); !hint.empty()) detail.set_hint(CleanUtf8(hint));
  return detail;
}

absl::Status FromDetail(absl::StatusCode code, const v1::ErrorDetail& detail) {
  return WithReason(WithHint({code, detail.message()}, detail.hint()), detail.reason());
}

std::string ErrorText(const absl::Status& error) {
  const std::string hint = HintOf(error);
  return CleanUtf8(fmt::format("{}{}{}", MessageOf(error), hint.empty() ? "" : kHintLine, hint));
}

absl::Status ParseErrorText(absl::StatusCode code, const std::string& text) {
  const size_t line = text.rfind(kHintLine);
  if (line == std::string::npos) return {code, text};
  return WithHint({code, text.substr(0, line)}, text.substr(line + kHintLine.size()));
}

}  // namespace gpuferry
