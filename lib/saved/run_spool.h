// Holds more runs than fit in memory, so that every input is read, once, before anything is
// printed.
#pragma once

#include <mutex>
#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/files.h"

namespace gpuferry::saved {

// The first runs stay in memory, and the rest go to an unnamed file in $TMPDIR.
class RunSpool {
 public:
  struct Place {
    uint64_t offset = 0;
    uint64_t bytes = 0;
  };

  explicit RunSpool(uint64_t memory_bytes) : memory_bytes_(memory_bytes) {}

  // Either may be called from several threads, but Get only after the last Add.
  absl::StatusOr<Place> Add(const v1::Run& run);
  absl::StatusOr<v1::Run> Get(const Place& place) const;

 private:
  absl::Status AddToFile(const std::string& bytes);

  const uint64_t memory_bytes_;
  std::mutex mutex_;
  std::string memory_;
  Fd file_;
  uint64_t file_bytes_ = 0;
};

}  // namespace gpuferry::saved
