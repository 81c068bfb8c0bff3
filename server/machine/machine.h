// A whole machine as the worker sees it. This one class reads real and simulated sources alike.
#pragma once

#include <future>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "gpuferry/worker/v1/worker.pb.h"
#include "server/gpu/gpu.h"
#include "server/machine/host/host_facts.h"
#include "server/machine/host/nvml.h"
#include "server/machine/sources.h"

namespace gpuferry {

// Whether something other than gpuferry uses a GPU.
struct OtherUse {
  v1::Occupancy occupancy = v1::OCCUPANCY_UNKNOWN;
  // If it is busy, by what: "2 other processes".
  std::string description;

  bool busy() const { return occupancy == v1::OCCUPANCY_BUSY; }
  // Sets the device's `occupancy` and `used_by`.
  void WriteTo(v1::Device& device) const;
};

class Machine {
 public:
  explicit Machine(MachineSources sources);
  ~Machine();

  // Describes the host and its GPUs without creating a CUDA context.
  worker::v1::Inventory Probe();

  // Takes the host-wide run lock; false if another daemon's run has it. `ordinal` counts this
  // daemon's runs.
  absl::StatusOr<bool> TryBeginRun(uint64_t ordinal);
  void EndRun();

  OtherUse ReadOtherUse(const v1::Device& device);
  // The same, from a reading that the caller has made.
  OtherUse JudgeUse(const v1::Device& device, const GpuActivity& activity) const;
  // Whether that user has a process on the GPU, and nothing else but gpuferry can be on it.
  bool IsUsedOnlyBy(const v1::Device& device, uint32_t uid);

  // Binds the calling thread, and the memory that it allocates, to the GPU's NUMA node.
  Placement PlaceNear(const v1::Device& device);
  // Does that, opens the GPU if it is not open, and fills in `device`.
  absl::StatusOr<Gpu*> Open(v1::Device& device);
  bool IsOpen(const v1::Device& device) const { return gpus_.contains(device.uuid()); }
  // Starts to make the context of a GPU that is not open, on another thread.
  void OpenAhead(const v1::Device& device);
  // From then until FinishOpening, which has to come before the next Open.
  bool is_opening() const { return opening_.has_value(); }
  // Waits for it, if there is one. False if it failed, and Open then gives the error.
  bool FinishOpening();
  // Says that this process may hold memory on the GPU that NVML does not list as its own, as it
  // does not list managed memory.
  void ExpectUnlistedMemory(const v1::Device& device) { with_unlisted_own_.insert(device.uuid()); }
  // Valid after PlaceNear or Open.
  Host& host() { return *host_; }

  // Adds the state of the GPU's link and path to `device`. Call it while they are under load.
  void ReadLink(v1::Device& device);

  CpuTimes ReadCpuTimes() const { return gpuferry::ReadCpuTimes(*sources_.files); }
  const Nvml& nvml() const { return *sources_.nvml; }
  const SystemFiles& files() const { return *sources_.files; }

 private:
  struct Opening {
    v1::Device device;
    // CUDA's number for the GPU, once it has its context.
    std::future<absl::StatusOr<int>> ordinal;
  };

  void NoteStart(const v1::Device& device);
  void StartOpening(const v1::Device& device, std::launch when);
  void RecordActivity();
  // Those of every gpuferry worker on the host. It needs the lock file.
  uint32_t OwnContexts(const v1::Device& device) const;
  // For a GPU that shows neither another process nor load.
  OtherUse JudgeMemory(const v1::Device& device, const GpuActivity& activity) const;

  MachineSources sources_;
  Host* host_ = nullptr;
  // The GPU that was opened last, and its NUMA node.
  Gpu* last_gpu_ = nullptr;
  std::optional<uint32_t> last_node_;
  // These are by UUID. The second has each GPU that the present run has opened, as it was then.
  std::map<std::string, std::unique_ptr<Gpu>> gpus_;
  std::map<std::string, v1::Device> at_start_;
  std::set<std::string> with_unlisted_own_;
  std::map<std::string, absl::Status> failed_to_open_;
  std::optional<Opening> opening_;
};

}  // namespace gpuferry
