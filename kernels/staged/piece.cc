#include "piece.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace gpuferry {
namespace {

// What one page table maps, which is also the size of a huge page.
constexpr size_t kPageTableBytes = size_t{2} << 20;

char* PageOf(char* address) {
  return address - reinterpret_cast<uintptr_t>(address) % getpagesize();
}

// One call maps the pages sooner than a fault for each would. A kernel before Linux 5.14 refuses,
// and the copy then faults them in.
void Prefault(char* data, size_t bytes) {
  // MADV_POPULATE_WRITE, which older headers lack.
  constexpr int kPopulateWrite = 23;
  madvise(PageOf(data), data + bytes - PageOf(data), kPopulateWrite);
}

// The longest stretch of the host's memory that starts `done` bytes into the piece.
iovec StretchAt(const Piece& piece, size_t done) {
  const size_t at = piece.offset + done;
  const size_t left = piece.bytes - done;
  return {piece.host.At(at),
          piece.host.contiguous() ? left : std::min(left, piece.host.LeftInRow(at))};
}

bool CopyInKernel(const Piece& piece) {
  const auto copy = IsSend(piece.use) ? process_vm_readv : process_vm_writev;
  for (size_t done = 0; done < piece.bytes;) {
    std::array<iovec, 32> stretches{};
    iovec pinned = {piece.pinned + done, 0};
    size_t count = 0;
    for (; count < stretches.size() && done + pinned.iov_len < piece.bytes; ++count) {
      stretches[count] = StretchAt(piece, done + pinned.iov_len);
      pinned.iov_len += stretches[count].iov_len;
    }
    const ssize_t copied = copy(getpid(), &pinned, 1, stretches.data(), count, 0);
    if (copied <= 0) return false;
    done += copied;
  }
  return true;
}

}  // namespace

CopyUse UseOfReceive(const Rows& host, size_t bytes, size_t threads) {
  // With so many threads idle, ordinary faults on all of them are quicker.
  if (!host.contiguous() || bytes < threads * kPageTableBytes / 2) return CopyUse::kReceive;
  unsigned char resident = 0;
  const bool fresh = mincore(PageOf(host.At(bytes / 2)), 1, &resident) == 0 && (resident & 1) == 0;
  return fresh ? CopyUse::kReceiveFresh : CopyUse::kReceive;
}

size_t LeftInPageTable(const char* address) {
  return kPageTableBytes - reinterpret_cast<uintptr_t>(address) % kPageTableBytes;
}

Piece Piece::Part(size_t first, size_t count) const {
  return {pinned + first, host, offset + first, std::min(count, bytes - first), use, guarded};
}

bool Piece::Copy() const {
  const bool receiving = !IsSend(use);
  if (use == CopyUse::kReceiveFresh) Prefault(host.At(offset), bytes);
  if (guarded) return CopyInKernel(*this);
  for (size_t done = 0; done < bytes;) {
    const auto [data, length] = StretchAt(*this, done);
    StreamCopy(receiving ? data : pinned + done, receiving ? pinned + done : data, length, use);
    done += length;
  }
  return true;
}

}  // namespace gpuferry
