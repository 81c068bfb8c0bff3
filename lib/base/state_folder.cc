#include "lib/base/state_folder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "lib/base/files.h"
#include "lib/base/text.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> UserStateRoot() {
  if (const auto state = EnvironmentValue("XDG_STATE_HOME")) return *state + "/gpuferry/";
  if (const auto home = EnvironmentValue("HOME")) return *home + "/.local/state/gpuferry/";
  return BadInput("neither XDG_STATE_HOME nor HOME is set, so the history has no place");
}

std::string HostName() {
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  std::string name = buffer.data();
  std::ranges::replace(name, '/', '_');
  return name;
}

}  // namespace

absl::StatusOr<StateFolder> MakeStateFolder(const std::string& name) {
  ASSIGN_OR_RETURN(const std::string root, UserStateRoot());
  std::error_code error;
  const std::string first = fs::absolute(root + name, error).string();
  RETURN_IF_ERROR(MakePrivateFolder(first));

  // Making a link is atomic, on NFS too, and needs no free block.
  const std::string host = HostName();
  fs::create_symlink(host, first + "/host", error);
  const std::string owner = fs::read_symlink(first + "/host", error).string();
  if (error || owner == host) return StateFolder{first};

  StateFolder own{first + "-" + host};
  if (!fs::exists(own.path, error)) {
    own.notice = fmt::format("the history in {} is that of the host {}, so {} starts its own in {}",
                             Quoted(first), Quoted(owner), Quoted(host), Quoted(own.path));
  }
  RETURN_IF_ERROR(MakePrivateFolder(own.path));
  return own;
}

bool HasStateFolder(const std::string& name) {
  const absl::StatusOr<std::string> root = UserStateRoot();
  return root.ok() && access((*root + name).c_str(), F_OK) == 0;
}

}  // namespace gpuferry
