#include "server/gpu/host_pattern.h"

#include <cstring>

#include "server/gpu/kernel.h"

namespace gpuferry {
namespace {

GPUFERRY_VECTORISED void FillWords(std::byte* data, uint64_t first, uint64_t end, Pattern pattern) {
  for (uint64_t i = first; i < end; ++i) {
    const uint64_t word = pattern.Word(i);
    std::memcpy(data + i * 8, &word, 8);
  }
}

GPUFERRY_VECTORISED bool WordsMatch(const std::byte* data, uint64_t first, uint64_t end,
                                    Pattern pattern) {
  uint64_t difference = 0;
  for (uint64_t i = first; i < end; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, data + i * 8, 8);
    difference |= word ^ pattern.Word(i);
  }
  return difference == 0;
}

}  // namespace

void FillOnHost(std::byte* data, uint64_t first, uint64_t end, Pattern pattern) {
  FillWords(data, first / 8, end / 8, pattern);
  for (uint64_t i = end / 8 * 8; i < end; ++i) data[i] = std::byte{pattern.Byte(i)};
}

std::optional<uint64_t> FindWrongByteOnHost(const std::byte* data, uint64_t first, uint64_t end,
                                            Pattern pattern) {
  for (uint64_t i = WordsMatch(data, first / 8, end / 8, pattern) ? end / 8 * 8 : first; i < end;
       ++i) {
    if (data[i] != std::byte{pattern.Byte(i)}) return i;
  }
  return std::nullopt;
}

}  // namespace gpuferry
