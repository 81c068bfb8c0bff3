#include "server/machine/host/system_files.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "lib/base/files.h"
#include "lib/base/text.h"

namespace gpuferry {
namespace {

class RealFiles final : public SystemFiles {
 public:
  explicit RealFiles(std::string root) : root_(std::move(root)) {}

  std::string Read(const std::string& path) const override {
    return Trim(ReadFile(root_ + path).value_or(""));
  }

  std::vector<std::string> List(const std::string& folder) const override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(root_ + folder, error), end; entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    std::ranges::sort(names);
    return names;
  }

  std::string ReadLink(const std::string& path) const override {
    std::error_code error;
    return std::filesystem::read_symlink(root_ + path, error);
  }

  bool MayOpen(const std::string& path) const override {
    return access((root_ + path).c_str(), R_OK | W_OK) == 0;
  }

 private:
  std::string root_;
};

}  // namespace

std::shared_ptr<const SystemFiles> FilesUnder(std::string root) {
  return std::make_shared<RealFiles>(std::move(root));
}

std::string ValueOf(const std::string& text, std::string_view key) {
  for (const std::string& line : Split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const std::string rest = Trim(line.substr(key.size()));
    return rest.starts_with(':') ? Trim(rest.substr(1)) : rest;
  }
  return "";
}

}  // namespace gpuferry
