#include "lib/model/shapes.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>

#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

// The kernels' grids have at most 65,535 blocks down, of 8 rows or more.
constexpr uint64_t kLongestSide = 500'000;

}  // namespace

Shape Shape::SquareOf(uint64_t elements) {
  auto side = std::min<uint64_t>(static_cast<uint64_t>(std::sqrt(static_cast<double>(elements))),
                                 UINT32_MAX);
  while (side * side > elements) --side;
  return {side, side};
}

absl::StatusOr<Shape> ParseShape(std::string_view text) {
  std::vector<uint64_t> sides;
  for (const std::string& part :
       Split(absl::StrReplaceAll(std::string(text), {{"X", "x"}, {"×", "x"}, {"*", "x"}}), 'x'))
    sides.push_back(ParseCount(part).value_or(0));
  if (sides.empty() || sides.size() > 2 || std::ranges::min(sides) == 0)
    return BadInput("{} is not rows and columns, such as 2048x2048", Quoted(text));
  if (std::ranges::max(sides) > kLongestSide)
    return BadInput("{} has a side of more than {}", Quoted(text), FormatCount(kLongestSide));
  return Shape{sides.front(), sides.back()};
}

std::string FormatShape(Shape shape) { return fmt::format("{}x{}", shape.rows, shape.columns); }

std::string SizeInWords(const v1::Measurement& measurement) {
  const std::string& shape = measurement.shape();
  return shape.empty() ? FormatCount(measurement.elements()) + " elements" : shape;
}

uint64_t ElementBytes(v1::Dtype dtype) {
  return dtype == v1::DTYPE_FLOAT64 || dtype == v1::DTYPE_INT64 ? 8 : 4;
}

std::string ArrayOf(const v1::Measurement& measurement) {
  return FormatBytes(SaturatingMultiply(measurement.elements(), ElementBytes(measurement.dtype())));
}

std::string WithKernel(const v1::Measurement& measurement) {
  if (!measurement.has_kernel_seconds()) return "";
  return " with a kernel of " + FormatSeconds(measurement.kernel_seconds());
}

bool IsOblong(const v1::Measurement& measurement) {
  const std::string_view shape = measurement.shape();
  const size_t x = shape.find('x');
  return x != std::string_view::npos && shape.substr(0, x) != shape.substr(x + 1);
}

}  // namespace gpuferry
