#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <type_traits>

#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {

void FillInput(ElementType type, int input, std::byte* data, uint64_t first, uint64_t end) {
  const Pattern pattern{static_cast<uint64_t>(input + 1) << 48};
  WithType(type, [&]<typename T>(T) {
    T* values = reinterpret_cast<T*>(data);
    for (uint64_t i = first; i < end; ++i) {
      const auto bits = static_cast<int32_t>(pattern.Word(i) & 0xFFFFF);
      values[i] = std::is_integral_v<T>
                      ? static_cast<T>(bits % 100 + 1)
                      : static_cast<T>(2 * input + 1) + static_cast<T>(bits) / (1 << 20);
    }
  });
}

std::optional<std::string> FindWrongValue(ElementType type, double tolerance,
                                          const std::byte* actual, const std::byte* expected,
                                          uint64_t first, uint64_t end) {
  return WithType(type, [&]<typename T>(T) -> std::optional<std::string> {
    const T* got = reinterpret_cast<const T*>(actual);
    const T* wanted = reinterpret_cast<const T*>(expected);
    if (std::memcmp(got + first, wanted + first, (end - first) * sizeof(T)) == 0)
      return std::nullopt;
    const double allowed = std::is_integral_v<T> ? 0 : tolerance * (sizeof(T) == 8 ? 1e-8 : 1);
    for (uint64_t i = first; i < end; ++i) {
      const auto reference = static_cast<double>(wanted[i]);
      // Written so that a NaN fails.
      if (std::abs(static_cast<double>(got[i]) - reference) <= allowed * std::abs(reference))
        continue;
      return fmt::format("element {} is {}, where the CPU has {}", i, got[i], wanted[i]);
    }
    return std::nullopt;
  });
}

}  // namespace gpuferry
