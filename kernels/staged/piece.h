// The CPU's part of a copy: what one thread moves between pinned memory and the caller's.
#pragma once

#include <cstddef>

#include "stream_copy.h"

namespace gpuferry {

// Rows of `width` bytes, each `pitch` bytes after the last. An offset counts only the rows' bytes.
struct Rows {
  char* data = nullptr;
  size_t width = 1;
  size_t pitch = 1;

  bool contiguous() const { return width == pitch; }
  char* At(size_t offset) const { return data + offset / width * pitch + offset % width; }
  size_t LeftInRow(size_t offset) const { return width - offset % width; }
};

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
