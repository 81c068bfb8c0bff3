// The CPU's part of a copy: what one thread moves between pinned memory and the caller's.
#pragma once

#include <cstddef>

#include "stream_copy.h"

namespace gpuferry {

// What threads take in turn. Less is not worth handing over. With more, the last piece ends later,
// and threads that read a mapped file are too far apart for the kernel's read-ahead.
inline constexpr size_t kPieceBytes = size_t{128} << 10;

// Rows of `width` bytes, each `pitch` bytes after the last. An offset counts only the rows' bytes.
struct Rows {
  char* data = nullptr;
  size_t width = 1;
  size_t pitch = 1;

  bool contiguous() const { return width == pitch; }
  char* At(size_t offset) const { return data + offset / width * pitch + offset % width; }
  size_t LeftInRow(size_t offset) const { return width - offset % width; }
};

// kReceiveFresh if the pages are untouched, and there is a page table for every second thread.
// Threads that map pages in the same table queue at its lock, or all clear the same huge page.
CopyUse UseOfReceive(const Rows& host, size_t bytes, size_t threads);
size_t LeftInPageTable(const char* address);

struct Piece {
  // It has no gaps between the rows.
  char* pinned = nullptr;
  Rows host;
  size_t offset = 0;
  size_t bytes = 0;
  CopyUse use = CopyUse::kSend;
  // Has the kernel copy, which is slower, but fails where a thread would get SIGBUS or SIGSEGV.
  bool guarded = false;

  Piece Part(size_t first, size_t count) const;
  // Takes no lock and allocates nothing. Only a guarded piece can fail.
  bool Copy() const;
};

}  // namespace gpuferry
