#include "lib/base/output_file.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "lib/base/files.h"
#include "lib/base/temporary.h"
#include "lib/base/text.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

struct Destination {
  // With no link in it.
  fs::path path;
  // Absent if there is nothing there yet.
  std::optional<struct stat> about;
  // If it is one of ours, which may be a socket, or a file that is being appended to.
  int descriptor = -1;

  bool is_file() const { return !about || S_ISREG(about->st_mode); }

  bool IsSameFile(const Destination& other) const {
    if (!about || !other.about) return path == other.path;
    return is_file() && about->st_dev == other.about->st_dev &&
           about->st_ino == other.about->st_ino;
  }
};

absl::StatusOr<Destination> Follow(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  const fs::path descriptors = fs::canonical("/dev/fd", error);
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path folder = fs::canonical(fs::absolute(path, error).parent_path(), error);
    if (error) return BadInput("{}", error.message());
    Destination found{folder / path.filename()};
    if (struct stat about{}; stat(found.path.c_str(), &about) == 0) found.about = about;
    if (folder == descriptors && absl::SimpleAtoi(path.filename().string(), &found.descriptor))
      return found;
    const fs::path target = fs::read_symlink(found.path, error);
    if (error) return found;
    path = folder / target;
  }
  return BadInput("it is a loop of symbolic links");
}

absl::StatusOr<Destination> Writable(const std::string& path) {
  // The kernel refuses a link that another user has planted in a folder such as /tmp.
  if (struct stat about{}; stat(path.c_str(), &about) != 0 && errno != ENOENT)
    return SystemError("cannot reach it");
  ASSIGN_OR_RETURN(Destination to, Follow(path));
  if (to.about && S_ISDIR(to.about->st_mode)) return BadInput("it is a folder");
  if (to.descriptor >= 0 || !to.is_file()) return to;
  if (to.about && (to.about->st_mode & 0222) == 0) return BadInput("it is read-only");
  if (access(to.path.parent_path().c_str(), W_OK) != 0) return SystemError("its folder");
  return to;
}

absl::Status Write(const std::string& path, const std::function<absl::Status(int fd)>& write,
                   mode_t mode) {
  ASSIGN_OR_RETURN(const Destination to, Writable(path));
  if (to.descriptor >= 0) return write(to.descriptor);
  if (!to.is_file()) {
    ASSIGN_OR_RETURN(const Fd special, OpenFile(to.path, O_WRONLY));
    return write(special.get());
  }
  ASSIGN_OR_RETURN(
      auto made, Temporary::MakeFile(to.path.parent_path() / ".gpuferry-", to.about ? 0600 : mode));
  auto& [draft, file] = made;
  if (to.about) {
    // Only root can give a file away, and some file systems have neither owners nor modes.
    std::ignore = fchown(file.get(), -1, to.about->st_gid);
    std::ignore = fchown(file.get(), to.about->st_uid, -1);
    fchmod(file.get(), to.about->st_mode & 0777);
  }
  RETURN_IF_ERROR(write(file.get()));
  // NFS reports a full disk only now.
  if (close(file.Release()) != 0) return SystemError("write failed");
  if (rename(draft.path().c_str(), to.path.c_str()) != 0) return SystemError("cannot replace it");
  draft.Keep();
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteOutput(const std::string& path, const std::function<absl::Status(int fd)>& write,
                         mode_t mode) {
  return WithContext("cannot write " + Quoted(path), Write(path, write, mode));
}

absl::Status WriteFile(const std::string& path, std::string_view contents, mode_t mode) {
  return WriteOutput(
      path, [&](int fd) { return WriteAll(fd, contents); }, mode);
}

absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                          const std::vector<std::string>& inputs) {
  std::vector<Destination> earlier;
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    const absl::StatusOr<Destination> to = Writable(output == "-" ? "/dev/fd/1" : output);
    if (!to.ok()) return AsBadInput(WithContext("cannot write " + Quoted(output), to.status()));
    for (const Destination& other : earlier) {
      if (to->IsSameFile(other) || (to->descriptor >= 0 && to->descriptor == other.descriptor))
        return BadInput("{} is named for two outputs", Quoted(output));
    }
    for (const std::string& input : inputs) {
      const absl::StatusOr<Destination> from = Follow(input == "-" ? "/dev/fd/0" : input);
      if (from.ok() && to->IsSameFile(*from))
        return BadInput("{} is an input, and would be overwritten", Quoted(output));
    }
    earlier.push_back(*to);
  }
  return absl::OkStatus();
}

}  // namespace gpuferry
