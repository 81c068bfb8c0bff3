// One reader for each format. Their errors do not name the file.
#pragma once

#include <functional>

#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// `next` gives each piece of the text, and then an empty one.
absl::StatusOr<Trace> ReadChromeTrace(const std::function<std::string()>& next);
absl::StatusOr<Trace> ReadNsightExport(const std::string& path);

}  // namespace gpuferry::trace
