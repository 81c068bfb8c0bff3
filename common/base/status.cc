#include "common/base/status.h"

#include <cerrno>
#include <system_error>

namespace gpuferry {
namespace {

constexpr std::string_view kHintMark = "\nhint: ";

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

absl::Status Within(std::string_view context, const absl::Status& status) {
  return status.ok() ? status : Error(status.code(), "{}: {}", context, MessageOf(status));
}

absl::Status WithHint(const absl::Status& status, std::string_view hint) {
  if (status.ok() || !HintOf(status).empty()) return status;
  return Error(status.code(), "{}{}{}", MessageOf(status), kHintMark, hint);
}

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

std::string CauseOf(const absl::Status& status) {
  const std::string message = MessageOf(status);
  return message.substr(0, message.rfind(kHintMark));
}

std::string HintOf(const absl::Status& status) {
  const std::string message = MessageOf(status);
  const size_t mark = message.rfind(kHintMark);
  return mark == std::string::npos ? "" : message.substr(mark + kHintMark.size());
}

}  // namespace gpuferry
