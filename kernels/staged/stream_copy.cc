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
constexpr size_t kPage = 4096;
constexpr size_t kPagesInTurn = 8;

// In each, `to` is aligned to a cache line.
__attribute__((target("avx512f"))) void LineAvx512(char* to, const char* from) {
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), _mm512_loadu_si512(from));
}

__attribute__((target("avx2"))) void LineAvx2(char* to, const char* from) {
  for (size_t i = 0; i < kLine; i += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + i),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i)));
  }
}

void LineSse2(char* to, const char* from) {
  for (size_t i = 0; i < kLine; i += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
  }
}

void LineCached(char* to, const char* from) { std::memcpy(to, from, kLine); }

// A core's prefetcher stops at the end of a page, and follows several pages at once. Reading them
// in turn keeps more lines on their way from memory. `bytes` is a multiple of a line.
template <void (*kCopyLine)(char*, const char*)>
void Lines(char* to, const char* from, size_t bytes, bool pages_in_turn) {
  const auto copy = [&](size_t at, size_t ahead) {
    __builtin_prefetch(from + std::min(at + ahead, bytes - 1), 0, 2);
    kCopyLine(to + at, from + at);
  };
  constexpr size_t kGroup = kPagesInTurn * kPage;
  size_t done = 0;
  for (; pages_in_turn && done + kGroup <= bytes; done += kGroup) {
    for (size_t offset = done; offset < done + kPage; offset += 2 * kLine) {
      for (size_t at = offset; at < offset + kGroup; at += kPage) {
        copy(at, kGroup);
        copy(at + kLine, kGroup);
      }
    }
  }
  for (; done < bytes; done += kLine) copy(done, 2 * kPage);
}

template <void (*kStreamLine)(char*, const char*)>
void LinesFor(CopyUse use, char* to, const char* from, size_t bytes) {
  // The gain was measured on Intel's cores only, and not for data that has just arrived.
  const bool in_turn = IsSend(use) && __builtin_cpu_is("intel");
  if (use == CopyUse::kSendFromCache || use == CopyUse::kReceiveFresh)
    return Lines<LineCached>(to, from, bytes, in_turn);
  Lines<kStreamLine>(to, from, bytes, in_turn);
}

__attribute__((target("avx512f"), flatten)) void LinesAvx512(CopyUse use, char* to,
                                                             const char* from, size_t bytes) {
  LinesFor<LineAvx512>(use, to, from, bytes);
}

__attribute__((target("avx2"), flatten)) void LinesAvx2(CopyUse use, char* to, const char* from,
                                                        size_t bytes) {
  LinesFor<LineAvx2>(use, to, from, bytes);
}

// The GPU reads a line much sooner from the shared cache than from a core's own. To a CPU without
// this hint, it is a no-op.
__attribute__((target("cldemote"))) void Demote(char* data, size_t bytes) {
  for (size_t at = 0; at < bytes; at += kLine) _cldemote(data + at);
}

auto ChooseLines() {
  if (__builtin_cpu_supports("avx512f")) return LinesAvx512;
  return __builtin_cpu_supports("avx2") ? LinesAvx2 : LinesFor<LineSse2>;
}

}  // namespace

void StreamCopy(void* to, const void* from, size_t bytes, CopyUse use) {
  static const auto copy_lines = ChooseLines();
  char* out = static_cast<char*>(to);
  const char* in = static_cast<const char*>(from);
  const size_t head = std::min(bytes, (kLine - reinterpret_cast<uintptr_t>(to) % kLine) % kLine);
  const size_t body = (bytes - head) / kLine * kLine;
  std::memcpy(out, in, head);
  copy_lines(use, out + head, in + head, body);
  if (use == CopyUse::kSendFromCache) Demote(out + head, body);
  std::memcpy(out + head + body, in + head + body, bytes - head - body);
  _mm_sfence();
}
#else
void StreamCopy(void* to, const void* from, size_t bytes, CopyUse /*use*/) {
  std::memcpy(to, from, bytes);
}
#endif

}  // namespace gpuferry
