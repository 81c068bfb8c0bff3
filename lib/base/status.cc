#include "lib/base/status.h"

#include <absl/strings/cord.h>

#include <cerrno>
#include <system_error>

namespace gpuferry {
namespace {

constexpr const char* kHintPayload = "gpuferry/hint";

absl::Status Rebuild(const absl::Status& status, absl::StatusCode code,
                     const std::string& message) {
  if (status.ok()) return status;
  absl::Status rebuilt(code, message);
  status.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    rebuilt.SetPayload(type, payload);
  });
  return rebuilt;
}

absl::StatusCode CodeOfErrno(int error) {
  switch (error) {
    case ENOENT:
      return absl::StatusCode::kNotFound;
    case EEXIST:
      return absl::StatusCode::kAlreadyExists;
    case ENOSPC:
    case ENOMEM:
    case EDQUOT:
      return absl::StatusCode::kResourceExhausted;
    default:
      return absl::StatusCode::kFailedPrecondition;
  }
}

}  // namespace

absl::Status SystemError(std::string_view what) {
  const int error = errno;
  return Error(CodeOfErrno(error), "{}: {}", what, std::generic_category().message(error));
}

absl::Status WithMessage(const absl::Status& status, const std::string& message) {
  return Rebuild(status, status.code(), message);
}

absl::Status WithContext(std::string_view context, const absl::Status& status) {
  return status.ok() ? status
                     : WithMessage(status, fmt::format("{}: {}", context, MessageOf(status)));
}

absl::Status AsBadInput(const absl::Status& status) {
  return Rebuild(status, absl::StatusCode::kInvalidArgument, MessageOf(status));
}

absl::Status WithHint(absl::Status status, std::string_view hint) {
  if (!hint.empty() && HintOf(status).empty())
    status.SetPayload(kHintPayload, absl::Cord(std::string(hint)));
  return status;
}

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

std::string HintOf(const absl::Status& status) {
  return std::string(status.GetPayload(kHintPayload).value_or(absl::Cord()));
}

}  // namespace gpuferry
