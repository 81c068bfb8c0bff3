// One reader for each format. Their errors do not name the file.
#pragma once

#include <zlib.h>

#include "client/diagnose/trace.h"

namespace gpuferry {

// `start` is what has been read of the file already.
absl::StatusOr<Trace> ReadChromeTrace(gzFile file, std::string_view start);
absl::StatusOr<Trace> ReadNsightExport(const std::string& path);

}  // namespace gpuferry
