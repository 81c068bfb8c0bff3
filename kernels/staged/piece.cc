#include "piece.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace gpuferry {
namespace {

// If the memory was never touched, one call maps its pages sooner than a fault for each would. A
// kernel before Linux 5.14 refuses, and the copy then faults them in.
void Prefault(char* data, size_t bytes) {
  // MADV_POPULATE_WRITE, which older headers lack.
  constexpr int kPopulateWrite = 23;
  const auto page_of = [](char* address) {
    return address - reinterpret_cast<uintptr_t>(address) % getpagesize();
  };
  unsigned char resident = 0;
  if (mincore(page_of(data + bytes / 2), 1, &resident) == 0 && (resident & 1) == 0)
    madvise(page_of(data), data + bytes - page_of(data), kPopulateWrite);
}

// The longest stretch of the host's memory that starts `done` bytes into the piece.
iovec StretchAt(const Piece& piece, size_t done) {
  const size_t at = piece.offset + done;
  const size_t left = piece.bytes - done;
  return {piece.host.At(at),
          piece.host.contiguous() ? left : std::min(left, piece.host.LeftInRow(at))};
}

bool CopyInKernel(const Piece& piece) {
  const auto copy = piece.use == CopyUse::kReceive ? process_vm_writev : process_vm_readv;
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

Piece Piece::Part(size_t first, size_t count) const {
  return {pinned + first, host, offset + first, std::min(count, bytes - first), use, guarded};
}

bool Piece::Copy() const {
  const bool receiving = use == CopyUse::kReceive;
  if (receiving && host.contiguous()) Prefault(host.At(offset), bytes);
  if (guarded) return CopyInKernel(*this);
  for (size_t done = 0; done < bytes;) {
    const auto [data, length] = StretchAt(*this, done);
    StreamCopy(receiving ? data : pinned + done, receiving ? pinned + done : data, length, use);
    done += length;
  }
  return true;
}

}  // namespace gpuferry
