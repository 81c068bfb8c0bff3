#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "lib/base/status.h"

namespace gpuferry {

// An owned file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { Close(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }
  void Close();

 private:
  int fd_ = -1;
};

// open(2), closed on exec.
absl::StatusOr<Fd> OpenFile(const std::string& path, int flags, mode_t mode = 0600);

// A connected pair of stream sockets, closed on exec.
absl::StatusOr<std::pair<Fd, Fd>> SocketPair();

// A whole file of at most `most_bytes`; "-" is standard input.
absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t most_bytes = 256 << 20);

absl::Status WriteAll(int fd, std::string_view bytes);

// pread and pwrite, repeated until all `bytes` are done.
absl::Status ReadExactly(int fd, uint64_t offset, void* to, uint64_t bytes);
absl::Status WriteExactly(int fd, uint64_t offset, const void* from, uint64_t bytes);

// Reads up to and without the next newline, and no further. Fails with DEADLINE_EXCEEDED, or with
// UNAVAILABLE at the end of the input.
absl::StatusOr<std::string> ReadLine(int fd, double timeout_seconds);

// Makes a folder that only its owner can enter, and its parents.
absl::Status MakePrivateFolder(const std::string& path);

// Raises the limit on open files as far as it goes. Each watcher or host is a socket, and the usual
// limit is 1024.
void AllowManyFiles();

// Call it first in main. A standard stream that is closed would lend its number to the next file
// that is opened, so it is replaced by one on which every use fails.
void GuardStandardStreams();

// An environment variable, unless it is unset or empty.
std::optional<std::string> EnvironmentValue(const std::string& name);

}  // namespace gpuferry
