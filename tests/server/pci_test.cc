// Reading sysfs and /proc, from files laid out as Linux does.

#include "server/machine/host/pci.h"

#include <filesystem>

#include "lib/model/links.h"
#include "server/machine/host/host_facts.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

class Pci : public testing::Test {
 protected:
  // `path` is the device's folder under its root complex. Returns its entry on the bus.
  std::string Add(const std::string& path, const std::string& speed, int lanes,
                  const std::string& best_speed = "", int best_lanes = 0) {
    const std::string folder = "/sys/devices/pci0000:00/" + path;
    root.Write(folder + "/current_link_speed", speed + "\n");
    root.Write(folder + "/current_link_width", std::to_string(lanes) + "\n");
    root.Write(folder + "/max_link_speed", best_speed.empty() ? speed : best_speed);
    root.Write(folder + "/max_link_width", std::to_string(best_lanes > 0 ? best_lanes : lanes));
    std::string entry = "/sys/bus/pci/devices/" + path.substr(path.rfind('/') + 1);
    Link(entry, "../../../devices/pci0000:00/" + path);
    return entry;
  }

  void AddGpu(int bus, const std::string& driver, const std::string& type,
              const std::string& model) {
    const std::string bus_id = fmt::format("0000:0{}:00.0", bus);
    const std::string entry = Add(bus_id, "8 GT/s", 16);
    root.Write(entry + "/vendor", "0x10de\n");
    root.Write(entry + "/class", type + "\n");
    root.Write(entry + "/device", model + "\n");
    root.Write(entry + "/driver_override", "(null)\n");
    if (!driver.empty()) Link(entry + "/driver", "../../../bus/pci/drivers/" + driver);
    root.Write("/proc/driver/nvidia/gpus/" + bus_id + "/information",
               fmt::format("Model: \t\t Card\nDevice Minor: \t {}\nGPU Excluded:\t No\n", bus));
  }

  void Link(const std::string& name, const std::string& target) const {
    std::filesystem::create_directories(std::filesystem::path(root.path() + name).parent_path());
    std::filesystem::create_symlink(target, root.path() + name);
  }

  ScratchFolder root;
  std::shared_ptr<const SystemFiles> files = FilesUnder(root.path());
};

TEST_F(Pci, ASwitchIsOneHopAndEachHopIsAsGoodAsItsWorseEnd) {
  std::string path = "0000:00:01.0";
  Add(path, "16.0 GT/s PCIe", 8, "32.0 GT/s PCIe", 8);
  Add(path += "/0000:01:00.0", "16.0 GT/s PCIe", 8, "16.0 GT/s PCIe", 16);
  Add(path += "/0000:02:00.0", "32.0 GT/s PCIe", 16);
  Add(path + "/0000:03:00.0", "32.0 GT/s PCIe", 16);
  const std::vector<v1::Hop> hops = ReadPciPath(*files, "0000:03:00.0", true);
  ASSERT_EQ(hops.size(), 2U);
  EXPECT_EQ(DescribeLink(hops[0].link()), "PCIe 5 x16");
  EXPECT_EQ(hops[1].port() + " " + DescribeLink(hops[1].max_link()), "0000:00:01.0 PCIe 4 x8");
}

TEST_F(Pci, AnUplinkBelowItsBestIsSetBesideTheOtherBranches) {
  for (const int branch : {1, 2}) {
    std::string path = fmt::format("0000:00:0{}.0", branch);
    Add(path, "8 GT/s", 8 * branch, "8 GT/s", 16);
    Add(path += fmt::format("/0000:1{}:00.0", branch), "8 GT/s", 8 * branch, "8 GT/s", 16);
    Add(path += fmt::format("/0000:2{}:00.0", branch), "8 GT/s", 16);
    const std::string gpu = Add(path + fmt::format("/0000:3{}:00.0", branch), "8 GT/s", 16);
    root.Write(gpu + "/vendor", "0x10de");
    root.Write(gpu + "/class", "0x030200");
  }
  const v1::Hop uplink = ReadPciPath(*files, "0000:31:00.0", true).at(1);
  ASSERT_EQ(uplink.other_branches_size(), 1);
  EXPECT_EQ(DescribeLink(uplink.other_branches(0)), "PCIe 3 x16");
}

TEST_F(Pci, ABridgeThatAHypervisorInventedIsNoPath) {
  Add("0000:00:02.0", "2.5 GT/s PCIe", 1);
  Add("0000:00:02.0/0000:01:00.0", "8.0 GT/s PCIe", 16);
  Add("0000:00:03.0", "8.0 GT/s PCIe", 8, "16.0 GT/s PCIe", 32);
  Add("0000:00:03.0/0000:02:00.0", "8.0 GT/s PCIe", 8, "8.0 GT/s PCIe", 16);
  EXPECT_TRUE(ReadPciPath(*files, "0000:02:00.0", true).empty());
  Add("0000:00:06.0", "32.0 GT/s PCIe", 16);
  EXPECT_TRUE(ReadPciPath(*files, "0000:01:00.0", true).empty());
  EXPECT_TRUE(ReadPciPath(*files, "0000:00:06.0", true).empty());
  EXPECT_TRUE(ReadPciPath(*files, "", true).empty());
}

TEST_F(Pci, ADeviceThatDoesNotAnswerHasNoLink) {
  Add("0000:01:00.0", "Unknown", 63);
  EXPECT_EQ(DescribeLink(ReadPciLink(*files, "0000:01:00.0", "current")), "");
}

TEST_F(Pci, OnlyGpusThatTheDriverShouldHaveAreCounted) {
  AddGpu(1, "nvidia", "0x030000", "0x2684");
  AddGpu(2, "nvidia", "0x030000", "0x2684");
  AddGpu(3, "", "0x030000", "0x2684");
  AddGpu(4, "", "0x030200", "0x20b0");
  AddGpu(5, "vfio-pci", "0x030200", "0x20b0");
  AddGpu(6, "", "0x030000", "0x128b");        // An old display card.
  AddGpu(7, "nvidia", "0x068000", "0x1af1");  // An NVSwitch.
  root.Write("/dev/nvidia1", "");
  std::vector<std::string> found;
  for (const PciGpu& gpu : ListPciGpus(*files))
    found.push_back(gpu.bus_id.substr(6, 1) + (gpu.hidden ? " hidden" : ""));
  EXPECT_THAT(found, testing::ElementsAre("1", "2 hidden", "3", "4"));
}

TEST_F(Pci, AGpuIsAccountedForIfTheDriverRunsItOrExcludesIt) {
  for (int bus = 1; bus <= 5; ++bus) AddGpu(bus, "nvidia", "0x030200", "0x2330");
  root.Write("/proc/driver/nvidia/gpus/0000:01:00.0/information", "Video BIOS: \t ??.??.??\n");
  root.Write("/proc/driver/nvidia/gpus/0000:02:00.0/information", "Video BIOS: \t 96.00.74\n");
  root.Write("/proc/driver/nvidia/gpus/0000:03:00.0/information", "GPU Excluded:\t Yes\n");
  root.Write("/sys/bus/pci/devices/0000:04:00.0/msi_irqs/140", "msix\n");
  root.Write("/sys/bus/pci/devices/0000:05:00.0/msi_irqs/141", "msix\n");
  root.Write("/sys/bus/pci/devices/0000:05:00.0/current_link_width", "63\n");
  std::vector<bool> found;
  for (const PciGpu& gpu : ListPciGpus(*files)) found.push_back(gpu.accounted_for);
  EXPECT_THAT(found, testing::ElementsAre(false, true, true, true, false));
}

TEST_F(Pci, AerErrorsAreTheGpusAndItsPorts) {
  const std::string port = Add("0000:00:01.0", "8 GT/s", 16);
  const std::string gpu = Add("0000:00:01.0/0000:01:00.0", "8 GT/s", 16);
  EXPECT_EQ(ReadAerErrors(*files, "0000:01:00.0"), std::nullopt);
  root.Write(port + "/aer_dev_correctable", "RxErr 2\nBadTLP 3\nTOTAL_ERR_COR 5\n");
  root.Write(gpu + "/aer_dev_nonfatal", "CmpltTO 1\nTOTAL_ERR_NONFATAL 1\n");
  EXPECT_EQ(ReadAerErrors(*files, "0000:01:00.0"), 6U);
}

TEST_F(Pci, Generation6CarriesLessThanTwiceGeneration5) {
  Add("0000:01:00.0", "64.0 GT/s PCIe", 1);
  EXPECT_NEAR(RawBytesPerSecond(ReadPciLink(*files, "0000:01:00.0", "current")).value_or(0),
              7.563e9, 1e6);
}

TEST(CpuLoad, LeavesOutThisProcess) {
  const ScratchFolder root;
  const auto read = [&](int busy, int idle, int own) {
    root.Write("/proc/stat",
               fmt::format("cpu  {} 0 0 {} 0 0 0 0 0 0\ncpu0 1\ncpu1 1\ncpu2 1\ncpu3 1\nintr 5\n",
                           busy, idle));
    root.Write("/proc/self/stat", fmt::format("9 (a) b) R 1 1 1 0 -1 0 0 0 0 0 {} 0 0 0\n", own));
    return ReadCpuTimes(*FilesUnder(root.path()));
  };
  const CpuTimes start = read(1000, 1000, 50);
  EXPECT_EQ(CpusBusyElsewhere(start, read(1300, 1100, 150)), 2);
  EXPECT_EQ(CpusBusyElsewhere(start, read(1004, 1000, 50)), std::nullopt);
}

}  // namespace
}  // namespace gpuferry
