#include "tests/support/scratch_folder.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace gpuferry {

ScratchFolder::ScratchFolder()
    : path_(std::filesystem::temp_directory_path() / "gpuferry-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
}

void ScratchFolder::Write(const std::string& name, const std::string& contents) const {
  std::filesystem::create_directories(std::filesystem::path(path_ + name).parent_path());
  std::ofstream(path_ + name) << contents;
}

}  // namespace gpuferry
