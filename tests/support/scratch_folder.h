#pragma once

#include <string>

namespace gpuferry {

// A new folder that goes with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  // `name` begins with a slash. Its folders are made too.
  void Write(const std::string& name, const std::string& contents) const;

 private:
  std::string path_;
};

}  // namespace gpuferry
