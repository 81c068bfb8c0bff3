// What the fake driver's functions share.
#pragma once

#include <cuda.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace fake {

struct Operation {
  std::function<void()> work;
  std::vector<std::shared_ptr<Operation>> after;
  bool done = false;
};
using Operations = std::vector<std::shared_ptr<Operation>>;

}  // namespace fake

struct CUstream_st {
  CUcontext context = nullptr;
  bool blocking = true;
  bool ended = false;
  std::deque<std::shared_ptr<fake::Operation>> queue;
  std::condition_variable changed;
  CUgraph capture = nullptr;
};

struct CUctx_st {
  int device = 0;
  CUstream legacy = nullptr;
  std::set<CUstream> streams;
  std::set<CUevent> events;
};

struct CUevent_st {
  fake::Operations after;
};

struct CUgraph_st {
  std::vector<std::function<void()>> work;
  bool spoiled = false;
};

namespace fake {

struct Region {
  char* start = nullptr;
  size_t size = 0;
  CUmemorytype type = CU_MEMORYTYPE_DEVICE;
  CUcontext context = nullptr;
  // Where the bytes are. For a GPU's memory, that is not at `start`.
  char* bytes = nullptr;
  bool managed = false;
  // The starts and sizes of its mappings. Only a reservation has other than one.
  std::map<char*, size_t> mappings;
  uint64_t id = 0;
};

struct State {
  std::mutex mutex;
  std::condition_variable finished;
  std::map<char*, Region> regions;
  uint64_t calls = 0;
  bool another_driver = false;
  std::string failing;
  int calls_until_failure = 0;
  // Under way, in global mode.
  std::set<CUgraph> captures;
};

inline thread_local CUcontext current = nullptr;

// One call of the API. It holds the lock, and is false if the call has to fail with `error`.
class Call {
 public:
  explicit Call(const char* name = __builtin_FUNCTION());
  explicit operator bool() const { return error == CUDA_SUCCESS; }
  State* operator->() const { return &TheState(); }

  static State& TheState();
  // False, and spoils them, if there are captures that this thread must not disturb.
  bool MayWait();
  void Await(const Operations& operations);
  void AwaitDevice();
  void Unlocked(const std::function<void()>& work);

  CUresult error = CUDA_SUCCESS;

 private:
  std::unique_lock<std::mutex> lock_{TheState().mutex};
};

// Null if it is not one of the current context's.
CUstream Resolve(CUstream stream);
// What new work on the stream follows.
Operations Before(CUstream stream);
// Gives what to wait for, which is nothing in a capture.
Operations Enqueue(CUstream stream, std::function<void()> work, const Operations& also_after = {});

Region* RegionAt(const char* address);
// Where those bytes are, or nothing if they leave their allocation.
std::optional<char*> BytesAt(char* address, size_t bytes);
void FreeMemoryOf(CUcontext context);

inline char* Pointer(CUdeviceptr address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace fake
