#include "server/experiments/harness/data_check.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "lib/base/units.h"
#include "server/gpu/kernel.h"

namespace gpuferry {
namespace {

template <typename Body>
void OverWords(Host& host, Span span, Body body) {
  host.Parallel(
      ThreadsFor(host, span.size), CeilDiv(span.size, 8), {},
      [&](uint64_t first, uint64_t end) { body(first * 8, std::min(end * 8, span.size)); });
}

}  // namespace

Pattern FreshPattern() {
  static std::atomic<uint64_t> made = 0;
  return {.seed = Pattern{}.Word(made++)};
}

uint32_t ThreadsFor(const Host& host, uint64_t bytes) {
  return static_cast<uint32_t>(std::clamp<uint64_t>(bytes / kMiB, 1, host.threads()));
}

void WritePattern(Gpu& gpu, Host& host, Span span, Pattern pattern) {
  if (span.host == nullptr) return gpu.Fill(span, pattern);
  OverWords(host, span,
            [&](uint64_t first, uint64_t end) { FillOnHost(span.host, first, end, pattern); });
}

absl::Status CheckPattern(Gpu& gpu, Host& host, Span span, Pattern pattern) {
  std::optional<uint64_t> wrong;
  if (span.host == nullptr || span.kind == MemoryKind::kWriteCombined) {
    wrong = gpu.FindWrongByte(span, pattern);
  } else {
    std::mutex mutex;
    OverWords(host, span, [&](uint64_t first, uint64_t end) {
      const std::optional<uint64_t> found = FindWrongByteOnHost(span.host, first, end, pattern);
      const std::lock_guard guard(mutex);
      if (found && (!wrong || *found < *wrong)) wrong = found;
    });
  }
  RETURN_IF_ERROR(gpu.status());
  if (!wrong) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "the byte at offset {} of {} is not what was sent",
               *wrong, span.size);
}

}  // namespace gpuferry
