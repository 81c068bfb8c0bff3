// A program may exit while one of its threads is copying. The runtime then ends the context, which
// frees the buffers and events under that copy, so the copy has to go back to the driver first.
#pragma once

namespace gpuferry::accelerator {

// It lasts as long as anything of the accelerator's in a context is in use.
class ContextUse {
 public:
  ContextUse();
  ~ContextUse();
  ContextUse(const ContextUse&) = delete;
  ContextUse& operator=(const ContextUse&) = delete;

  // Whether each use should end, and none begin.
  static bool Unwanted();
};

// It lasts as long as a call that may end a context. It waits for the uses to end, but only for a
// second, since one may be blocked in the driver.
class ContextEnd {
 public:
  ContextEnd();
  ~ContextEnd();
  ContextEnd(const ContextEnd&) = delete;
  ContextEnd& operator=(const ContextEnd&) = delete;
};

}  // namespace gpuferry::accelerator
