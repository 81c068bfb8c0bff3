#include "common/base/replace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/files.h"
#include "common/base/text.h"

namespace gpuferry {

absl::Status ReplaceFile(const std::string& path, mode_t mode,
                         const std::function<absl::Status(int fd)>& write) {
  const std::string draft = fmt::format("{}.{}.tmp", path, getpid());
  const std::string failure = "cannot write " + Quoted(path);
  // Renaming onto a device or a pipe would replace it.
  if (struct stat about{}; stat(path.c_str(), &about) == 0 && !S_ISREG(about.st_mode)) {
    ASSIGN_OR_RETURN(const Fd special, OpenFile(path, O_WRONLY));
    return WithContext(failure, write(special.get()));
  }
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.valid()) return SystemError(failure);
  absl::Status status = WithContext(failure, write(file.get()));
  if (status.ok() && rename(draft.c_str(), path.c_str()) != 0) status = SystemError(failure);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

}  // namespace gpuferry
