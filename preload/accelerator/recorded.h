// Under `gpuferry diagnose`, the recorder sees only the pieces of an accelerated copy, and nothing
// of a memcpy. This tells it what they were.
#pragma once

#include <cstdint>

namespace gpuferry::accelerator {

// Once CUDA has started, and with it any recorder.
void FindRecorder();

// Its lifetime is recorded under a name that the recorder's protocol.h gives.
class Recorded {
 public:
  explicit Recorded(const char* name);
  ~Recorded();

 private:
  const char* name_;
  uint64_t start_ = 0;
};

}  // namespace gpuferry::accelerator
