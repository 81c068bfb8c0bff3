#include "lib/base/users.h"

#include <grp.h>
#include <pwd.h>

#include <cerrno>
#include <vector>

namespace gpuferry {
namespace {

// One field of the entry that getpwuid_r, or one of its kind, finds.
template <typename Result, typename Key, typename Entry, typename Field>
std::optional<Result> FindAccount(int (*find)(Key, Entry*, char*, size_t, Entry**), Key key,
                                  Field Entry::*field) {
  Entry entry{};
  Entry* found = nullptr;
  std::vector<char> strings(4096);
  while (find(key, &entry, strings.data(), strings.size(), &found) == ERANGE)
    strings.resize(2 * strings.size());
  if (found == nullptr) return std::nullopt;
  return Result(entry.*field);
}

}  // namespace

std::optional<std::string> UserName(uid_t user) {
  return FindAccount<std::string>(getpwuid_r, user, &passwd::pw_name);
}

std::optional<uid_t> UserId(const std::string& name) {
  return FindAccount<uid_t>(getpwnam_r, name.c_str(), &passwd::pw_uid);
}

std::optional<gid_t> GroupId(const std::string& name) {
  return FindAccount<gid_t>(getgrnam_r, name.c_str(), &group::gr_gid);
}

}  // namespace gpuferry
