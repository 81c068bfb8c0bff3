#include "stream_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gpuferry {

#ifdef __x86_64__
namespace {

constexpr size_t kLine = 64;

// In each, `to` is aligned to a cache line and `bytes` is a multiple of one.
__attribute__((target("avx512f"))) void LinesAvx512(char* to, const char* from, size_t bytes) {
  for (size_t i = 0; i < bytes; i += sizeof(__m512i)) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + i), _mm512_loadu_si512(from + i));
  }
}

__attribute__((target("avx2"))) void LinesAvx2(char* to, const char* from, size_t bytes) {
  for (size_t i = 0; i < bytes; i += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + i),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i)));
  }
}

void LinesSse2(char* to, const char* from, size_t bytes) {
  for (size_t i = 0; i < bytes; i += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
  }
}

auto ChooseLines() {
  if (__builtin_cpu_supports("avx512f")) return LinesAvx512;
  return __builtin_cpu_supports("avx2") ? LinesAvx2 : LinesSse2;
}

}  // namespace

void StreamCopy(void* to, const void* from, size_t bytes) {
  static const auto copy_lines = ChooseLines();
  char* out = static_cast<char*>(to);
  const char* in = static_cast<const char*>(from);
  const size_t head = std::min(bytes, (kLine - reinterpret_cast<uintptr_t>(to) % kLine) % kLine);
  const size_t body = (bytes - head) / kLine * kLine;
  std::memcpy(out, in, head);
  copy_lines(out + head, in + head, body);
  std::memcpy(out + head + body, in + head + body, bytes - head - body);
  _mm_sfence();
}
#else
void StreamCopy(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
#endif

}  // namespace gpuferry
