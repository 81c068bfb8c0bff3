// The rows and columns of a matrix or grid.
#pragma once

#include <string>
#include <string_view>

#include "gpuferry/v1/measurement.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

struct Shape {
  uint64_t rows = 0;
  uint64_t columns = 0;

  // The largest square with at most this many elements.
  static Shape SquareOf(uint64_t elements);

  uint64_t elements() const { return rows * columns; }
};

// "2048x1024", or "2048" for a square.
absl::StatusOr<Shape> ParseShape(std::string_view text);
std::string FormatShape(Shape shape);

// "2048x2048", or "1,024 elements" for a workload that has no shape.
std::string SizeInWords(const v1::Measurement& measurement);

uint64_t ElementBytes(v1::Dtype dtype);
// The size of each input array, over all jobs: "128 MiB".
std::string ArrayOf(const v1::Measurement& measurement);
// " with a kernel of 3.00 ms", if the spec set its time.
std::string WithKernel(const v1::Measurement& measurement);
// Whether it has a shape that is not square, and so does not follow from its elements.
bool IsOblong(const v1::Measurement& measurement);

}  // namespace gpuferry
