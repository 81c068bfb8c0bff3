#include "server/experiments/file/data_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "kernels/args.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

// Symlinks are resolved first, and the result is then opened with O_NOFOLLOW at each step, so that
// a symlink swapped in meanwhile cannot lead outside.
absl::StatusOr<OutputPlace> Locate(const std::string& data_dir, const std::string& path) {
  if (data_dir.empty())
    return WithHint(BadInput("this daemon offers no files"),
                    "start it with --data-dir FOLDER, and give a path within that");
  std::error_code error;
  const fs::path root = fs::canonical(data_dir, error);
  const fs::path inside =
      error ? fs::path() : fs::weakly_canonical(root / path, error).lexically_relative(root);
  if (error || inside.empty() || *inside.begin() == ".." || path.find('\0') != std::string::npos) {
    return BadInput("{} is not within the daemon's --data-dir", Quoted(path));
  }
  ASSIGN_OR_RETURN(Fd folder, OpenFile(root, O_RDONLY | O_DIRECTORY));
  for (const fs::path& part : inside.parent_path()) {
    Fd next(openat(folder.get(), part.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!next.valid()) return AsBadInput(SystemError("cannot open the folder of " + Quoted(path)));
    folder = std::move(next);
  }
  return OutputPlace{std::move(folder), inside.filename()};
}

}  // namespace

absl::StatusOr<InputFile> OpenInput(const std::string& data_dir, const std::string& path) {
  ASSIGN_OR_RETURN(const OutputPlace place, Locate(data_dir, path));
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Fd file(openat(place.folder.get(), place.name.c_str(),
                 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat about {};
  if (!file.valid() || fstat(file.get(), &about) != 0)
    return AsBadInput(SystemError("cannot open " + Quoted(path)));
  if (!S_ISREG(about.st_mode)) return BadInput("{} is not a regular file", Quoted(path));
  if (about.st_size == 0) return BadInput("{} is empty", Quoted(path));
  return InputFile{std::move(file), static_cast<uint64_t>(about.st_size)};
}

absl::Time ChangeTime(const Fd& file) {
  struct stat about {};
  fstat(file.get(), &about);
  return absl::TimeFromTimespec(about.st_ctim);
}

absl::StatusOr<OutputPlace> FindOutputPlace(const std::string& data_dir, const std::string& path) {
  ASSIGN_OR_RETURN(OutputPlace place, Locate(data_dir, path));
  struct stat about {};
  if (place.name.empty()) return BadInput("{} names a folder", Quoted(path));
  if (fstatat(place.folder.get(), place.name.c_str(), &about, AT_SYMLINK_NOFOLLOW) == 0) {
    return BadInput("{} exists, and gpuferry never replaces a file", Quoted(path));
  }
  return place;
}

absl::StatusOr<Fd> CreateUnnamed(const Fd& folder) {
  Fd file(openat(folder.get(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0644));
  if (file.valid()) return file;
  return WithHint(SystemError("cannot make a nameless temporary file"),
                  "give the daemon a --data-dir that it can write, on a local file system such as "
                  "ext4, xfs or tmpfs");
}

absl::Status LinkIntoPlace(const Fd& file, const OutputPlace& place) {
  if (fdatasync(file.get()) != 0 ||
      linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file.get()).c_str(), place.folder.get(),
             place.name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    return WithReason(SystemError("cannot keep the output as " + Quoted(place.name)),
                      v1::ERROR_REASON_FILE_UNUSABLE);
  }
  return absl::OkStatus();
}

absl::Status CheckFreeDisk(const Fd& folder, uint64_t bytes) {
  // Left for the history, which may be on the same disk.
  constexpr uint64_t kReserve = 64 * kMiB;
  struct statvfs disk {};
  if (fstatvfs(folder.get(), &disk) != 0) return SystemError("cannot read the free disk space");
  const uint64_t free = uint64_t{disk.f_bavail} * disk.f_frsize;
  if (SaturatingAdd(bytes, kReserve) <= free) return absl::OkStatus();
  return WithHint(
      Error(absl::StatusCode::kResourceExhausted, "the run needs {} of disk, and {} is free",
            FormatBytes(SaturatingAdd(bytes, kReserve)), FormatBytes(free)),
      "use a smaller file, or a --data-dir on a larger disk");
}

absl::StatusOr<Buffer> MapFile(int fd, uint64_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) return SystemError("cannot map the file");
  return Buffer(
      {.host = static_cast<std::byte*>(data), .size = bytes, .kind = MemoryKind::kPageable},
      [data, bytes] { munmap(data, bytes); });
}

std::optional<double> CachedFraction(int fd, uint64_t bytes) {
  struct stat about {};
  const bool told =
      fstat(fd, &about) == 0 &&
      (about.st_uid == geteuid() || access(fmt::format("/proc/self/fd/{}", fd).c_str(), W_OK) == 0);
  const absl::StatusOr<Buffer> mapping = MapFile(fd, bytes);
  if (!told || !mapping.ok()) return std::nullopt;
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const uint64_t pages = CeilDiv(bytes, page);
  std::array<unsigned char, 16384> flags{};
  uint64_t cached = 0;
  for (uint64_t first = 0; first < pages; first += flags.size()) {
    const uint64_t count = std::min<uint64_t>(flags.size(), pages - first);
    if (mincore((*mapping)->host + first * page, count * page, flags.data()) != 0)
      return std::nullopt;
    cached += std::count_if(flags.begin(), flags.begin() + count,
                            [](unsigned char flag) { return (flag & 1) != 0; });
  }
  return static_cast<double>(cached) / static_cast<double>(pages);
}

}  // namespace gpuferry
