#include "lib/base/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>

#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {

void Fd::Close() {
  if (valid()) close(Release());
}

absl::StatusOr<Fd> OpenFile(const std::string& path, int flags, mode_t mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd.valid()) return SystemError("cannot open " + Quoted(path));
  return fd;
}

absl::StatusOr<std::pair<Fd, Fd>> SocketPair() {
  std::array<int, 2> fds{};
#ifdef SOCK_CLOEXEC
  constexpr int kType = SOCK_STREAM | SOCK_CLOEXEC;
#else
  constexpr int kType = SOCK_STREAM;
#endif
  if (socketpair(AF_UNIX, kType, 0, fds.data()) != 0)
    return SystemError("cannot make a socket pair");
  for (const int fd : fds) fcntl(fd, F_SETFD, FD_CLOEXEC);
  return std::pair(Fd(fds[0]), Fd(fds[1]));
}

absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t most_bytes) {
  Fd file;
  if (path != "-") {
    ASSIGN_OR_RETURN(file, OpenFile(path, O_RDONLY));
  }
  std::string contents;
  std::array<char, 16 * kKiB> block{};
  struct stat about {};
  fstat(file.valid() ? file.get() : STDIN_FILENO, &about);
  contents.reserve(std::min<uint64_t>(about.st_size, most_bytes));
  // A pipe has no size.
  while (std::max<uint64_t>(contents.size(), about.st_size) <= most_bytes) {
    const ssize_t got = read(file.valid() ? file.get() : STDIN_FILENO, block.data(), block.size());
    if (got == 0) return contents;
    if (got > 0) contents.append(block.data(), got);
    if (got < 0 && errno != EINTR) return SystemError("cannot read " + Quoted(path));
  }
  return BadInput("{} is larger than the limit of {}", Quoted(path), FormatBytes(most_bytes));
}

absl::Status WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return SystemError("write failed");
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status ReadExactly(int fd, uint64_t offset, void* to, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t got =
        pread(fd, static_cast<char*>(to) + done, bytes - done, static_cast<off_t>(offset + done));
    if (got == 0) return absl::AbortedError("the file became shorter while it was read");
    if (got < 0 && errno != EINTR) return SystemError("cannot read the file");
    if (got > 0) done += got;
  }
  return absl::OkStatus();
}

absl::Status WriteExactly(int fd, uint64_t offset, const void* from, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t written = pwrite(fd, static_cast<const char*>(from) + done, bytes - done,
                                   static_cast<off_t>(offset + done));
    if (written < 0 && errno != EINTR) return SystemError("cannot write the file");
    if (written > 0) done += written;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadLine(int fd, double timeout_seconds) {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + std::chrono::duration<double>(timeout_seconds);
  std::string line;
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now()).count();
    pollfd waiting{.fd = fd, .events = POLLIN};
    const int ready = left > 0 ? poll(&waiting, 1, static_cast<int>(left)) : 0;
    if (ready == 0) return absl::DeadlineExceededError("no answer in time");
    if (ready < 0) return absl::CancelledError("interrupted");
    char c = 0;
    if (read(fd, &c, 1) != 1) return absl::UnavailableError("it ended without an answer");
    if (c == '\n') return line;
    line += c;
  }
}

absl::Status MakePrivateFolder(const std::string& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error)) chmod(path.c_str(), 0700);
  if (!error) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition, "cannot make the folder {}: {}", Quoted(path),
               error.message());
}

void AllowManyFiles() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::max<rlim_t>(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

void GuardStandardStreams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

std::optional<std::string> EnvironmentValue(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace gpuferry
