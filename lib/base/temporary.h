#pragma once

#include <string>

#include "lib/base/files.h"

namespace gpuferry {

// $TMPDIR, or else /tmp.
std::string TemporaryFolder();

// A file or folder that goes with this object, or with RemoveTemporaries, unless it is kept.
class Temporary {
 public:
  // Each makes `prefix` with a random ending. `mode` is before the umask.
  static absl::StatusOr<std::pair<Temporary, Fd>> MakeFile(const std::string& prefix, mode_t mode);
  static absl::StatusOr<Temporary> MakeFolder(const std::string& prefix);

  Temporary(Temporary&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  Temporary& operator=(Temporary&& other) noexcept;
  ~Temporary();

  const std::string& path() const { return path_; }
  // Returns the path.
  std::string Keep();

 private:
  explicit Temporary(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

// For a process that is about to end without unwinding. Any later use of a Temporary blocks.
void RemoveTemporaries();

}  // namespace gpuferry
