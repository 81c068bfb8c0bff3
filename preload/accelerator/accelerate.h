// Who makes a copy: the accelerator or the driver.
//
// The accelerator waits only briefly for a stream's earlier work. If that goes on, the driver gets
// the start of the copy, and blocks or not as it would have. What is left is staged only if that
// work has ended.
#pragma once

#include <functional>

#include "preload/accelerator/copy.h"

namespace gpuferry::accelerator {

// If so, it has been counted as left alone.
bool IsSmall(size_t bytes);

// `by_driver` makes the program's own call, for `count` rows from the `first`.
Result Accelerate(const Copy& copy, Stream stream, bool asynchronous,
                  const std::function<Result(size_t first, size_t count)>& by_driver);

struct Batch {
  char** to;
  char** from;
  size_t* sizes;
  size_t count;
  const BatchAttributes* attributes;
  // The first copy that each of the attributes is for.
  const size_t* firsts;
  size_t attribute_count;
};

// `by_driver` makes the program's own call, with those sizes.
Result AccelerateBatch(const Batch& batch, Stream stream,
                       const std::function<Result(size_t* sizes)>& by_driver);

}  // namespace gpuferry::accelerator
