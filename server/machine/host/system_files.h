#pragma once

#include <memory>
#include <string>
#include <vector>

namespace gpuferry {

// /sys, /proc and /dev: the real ones, or the simulator's. What is absent or unreadable is empty.
class SystemFiles {
 public:
  virtual ~SystemFiles() = default;

  // Without the white space around it.
  virtual std::string Read(const std::string& path) const = 0;
  // The names in a folder, sorted.
  virtual std::vector<std::string> List(const std::string& folder) const = 0;
  // Where a symbolic link points.
  virtual std::string ReadLink(const std::string& path) const = 0;
  // Whether the file exists, and its permissions and the cgroup allow reading and writing it.
  virtual bool MayOpen(const std::string& path) const = 0;
};

// `root` goes before every path.
std::shared_ptr<const SystemFiles> FilesUnder(std::string root);

// In a file of "KEY VALUE" or "KEY: VALUE" lines, the value of the first that starts with `key`.
std::string ValueOf(const std::string& text, std::string_view key);

}  // namespace gpuferry
