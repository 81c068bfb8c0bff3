// The experiment's files. No path or link leads outside --data-dir, and nothing is replaced.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>

#include "lib/base/files.h"
#include "server/gpu/memory.h"

namespace gpuferry {

struct InputFile {
  Fd fd;
  uint64_t size = 0;
};

// A regular file that is not empty, for reading only.
absl::StatusOr<InputFile> OpenInput(const std::string& data_dir, const std::string& path);

// When the file or its attributes last changed.
absl::Time ChangeTime(const Fd& file);

// A place for a new file: the folder that will hold it, and a name that is free there.
struct OutputPlace {
  Fd folder;
  std::string name;
};
absl::StatusOr<OutputPlace> FindOutputPlace(const std::string& data_dir, const std::string& path);

// An O_TMPFILE file, which the system removes however the process ends.
absl::StatusOr<Fd> CreateUnnamed(const Fd& folder);

// Links a file from CreateUnnamed into that folder.
absl::Status LinkIntoPlace(const Fd& file, const OutputPlace& place);

absl::Status CheckFreeDisk(const Fd& folder, uint64_t bytes);

// A read-only mapping of the file's first `bytes`.
absl::StatusOr<Buffer> MapFile(int fd, uint64_t bytes);

// The share of the file that is in the page cache. Linux tells only a process that owns the file
// or could write it.
std::optional<double> CachedFraction(int fd, uint64_t bytes);

}  // namespace gpuferry
