// A GPU's pinned buffers. They belong to the first context that needs them, and end with it:
// freeing them would wait for the whole device.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "kernels/staged/staging_buffers.h"
#include "preload/accelerator/driver.h"
#include "preload/accelerator/tally.h"

namespace gpuferry::accelerator {

class GpuBuffers {
 public:
  // Or why there are none.
  static std::variant<std::shared_ptr<GpuBuffers>, Outcome> OfCurrentContext();

  explicit GpuBuffers(Context context) : context_(context) {}

  StagingBuffers& buffers() { return *buffers_; }
  Event event(size_t buffer) const { return events_[buffer]; }

 private:
  enum State { kPinning, kReady, kRefused };

  static std::shared_ptr<GpuBuffers> Start(Context context, int device, CopyThreads& threads);
  bool Pin(CopyThreads& threads);

  const Context context_;
  // Pinning may wait for the whole device, so a thread does it, and copies wait only until then.
  const std::chrono::steady_clock::time_point patient_until_ =
      std::chrono::steady_clock::now() + std::chrono::seconds(1);
  std::atomic<State> state_ = kPinning;
  std::vector<Event> events_;
  Allocation pinned_;
  std::optional<StagingBuffers> buffers_;
};

}  // namespace gpuferry::accelerator
