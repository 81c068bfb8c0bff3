// An error as one text, as released clients read it and as the daemon prints it when it cannot
// start.
#pragma once

#include <string>

#include "lib/base/status.h"

namespace gpuferry {

// The message, and any hint on a last line that begins "hint: ". Valid UTF-8.
std::string ErrorText(const absl::Status& error);

// Only for text that comes with no v1::ErrorDetail: from a daemon of release 1, or from a log.
absl::Status ParseErrorText(absl::StatusCode code, const std::string& text);

}  // namespace gpuferry
