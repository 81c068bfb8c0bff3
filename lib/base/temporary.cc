#include "lib/base/temporary.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <mutex>
#include <random>
#include <set>

namespace gpuferry {
namespace {

struct Registry {
  std::mutex mutex;
  std::set<std::string> paths;
};

// Never destroyed, since a signal can come during exit.
Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

std::string WithRandomEnding(const std::string& prefix) {
  std::random_device random;
  return fmt::format("{}{:08x}{:08x}", prefix, random(), random());
}

void Remove(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
}

}  // namespace

std::string TemporaryFolder() { return EnvironmentValue("TMPDIR").value_or("/tmp"); }

absl::StatusOr<std::pair<Temporary, Fd>> Temporary::MakeFile(const std::string& prefix,
                                                             mode_t mode) {
  const std::string path = WithRandomEnding(prefix);
  const std::lock_guard guard(TheRegistry().mutex);
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.valid()) return SystemError("cannot make a file there");
  TheRegistry().paths.insert(path);
  return std::pair(Temporary(path), std::move(file));
}

absl::StatusOr<Temporary> Temporary::MakeFolder(const std::string& prefix) {
  const std::string path = WithRandomEnding(prefix);
  const std::lock_guard guard(TheRegistry().mutex);
  if (mkdir(path.c_str(), 0700) != 0) return SystemError("cannot make a folder there");
  TheRegistry().paths.insert(path);
  return Temporary(path);
}

Temporary& Temporary::operator=(Temporary&& other) noexcept {
  std::swap(path_, other.path_);
  return *this;
}

Temporary::~Temporary() {
  if (path_.empty()) return;
  const std::lock_guard guard(TheRegistry().mutex);
  Remove(path_);
  TheRegistry().paths.erase(path_);
}

std::string Temporary::Keep() {
  const std::lock_guard guard(TheRegistry().mutex);
  TheRegistry().paths.erase(path_);
  return std::exchange(path_, {});
}

void RemoveTemporaries() {
  TheRegistry().mutex.lock();
  for (const std::string& path : TheRegistry().paths) Remove(path);
}

}  // namespace gpuferry
