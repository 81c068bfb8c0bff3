// What /proc, /sys and cgroups say. Each line of the input is a path, and a line of that file.
#include <map>
#include <set>

#include "lib/base/text.h"
#include "server/machine/host/host_facts.h"
#include "server/machine/host/pci.h"
#include "server/machine/host/processes.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

namespace {

class ListedFiles final : public SystemFiles {
 public:
  explicit ListedFiles(const std::string& listing) {
    for (const std::string& line : Split(listing, '\n')) {
      if (const size_t space = line.find(' '); space != std::string::npos)
        files_[line.substr(0, space)] += line.substr(space + 1) + "\n";
    }
  }

  std::string Read(const std::string& path) const override {
    return MayOpen(path) ? Trim(files_.at(path)) : "";
  }
  std::vector<std::string> List(const std::string& folder) const override {
    std::set<std::string> names;
    for (const auto& [path, text] : files_) {
      if (path.starts_with(folder + "/"))
        names.insert(Split(path.substr(folder.size() + 1), '/')[0]);
    }
    return {names.begin(), names.end()};
  }
  std::string ReadLink(const std::string& path) const override { return Read(path); }
  bool MayOpen(const std::string& path) const override { return files_.contains(path); }

 private:
  std::map<std::string, std::string> files_;
};

}  // namespace

void Fuzz(const std::string& input) {
  const ListedFiles files(input);
  Require(CpusBusyElsewhere({}, ReadCpuTimes(files)).value_or(0) >= 0);
  HostFacts facts;
  ReadHostLimits(files, facts);
  Require(facts.threads >= 1);
  for (const PciGpu& gpu : ListPciGpus(files)) {
    v1::Device device;
    device.set_pci_bus_id(CleanUtf8(gpu.bus_id));
    ReadPciSettings(files, device);
    ReadPciPath(files, gpu.bus_id, /*loaded=*/true);
    ReadAerErrors(files, gpu.bus_id);
    DeviceFilesOfOthers(files, gpu.bus_id);
  }
  const std::string program = DescribeProcess(files, 1).program();
  Require(program == CleanUtf8(program) && program.find_first_of(" /") == std::string::npos);
}

}  // namespace gpuferry
