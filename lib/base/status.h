// Errors are absl::Status. The message names the cause, and a hint with the remedy is a payload.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>  // Slower to compile, and from here on the only home of fmt::format.
#endif

#include <string>
#include <string_view>
#include <utility>

#define GPUFERRY_JOIN_TOKENS(a, b) a##b
#define GPUFERRY_JOIN(a, b) GPUFERRY_JOIN_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GPUFERRY_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return result.status();            \
  target = *std::move(result)
#define GPUFERRY_RETURN_IF_ERROR(status, ...)                             \
  do {                                                                    \
    if (absl::Status status = (__VA_ARGS__); !status.ok()) return status; \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)

#define RETURN_IF_ERROR(...) \
  GPUFERRY_RETURN_IF_ERROR(GPUFERRY_JOIN(status_, __COUNTER__), __VA_ARGS__)
#define ASSIGN_OR_RETURN(target, ...) \
  GPUFERRY_ASSIGN_OR_RETURN(GPUFERRY_JOIN(result_, __COUNTER__), target, __VA_ARGS__)

namespace gpuferry {

template <typename... Args>
absl::Status Error(absl::StatusCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

// An INVALID_ARGUMENT error.
template <typename... Args>
absl::Status BadInput(fmt::format_string<Args...> format, Args&&... args) {
  return Error(absl::StatusCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

// "`what`: " and the text of the current errno.
absl::Status SystemError(std::string_view what);

// These keep the error's payloads, and pass an OK status through.
absl::Status WithMessage(const absl::Status& status, const std::string& message);
// Puts "`context`: " before the message.
absl::Status WithContext(std::string_view context, const absl::Status& status);
// The same error as INVALID_ARGUMENT, for a file or folder that the user named.
absl::Status AsBadInput(const absl::Status& status);
// Adds a remedy to an error that has none.
absl::Status WithHint(absl::Status status, std::string_view hint);

std::string MessageOf(const absl::Status& status);
// Empty if there is none.
std::string HintOf(const absl::Status& status);

}  // namespace gpuferry
