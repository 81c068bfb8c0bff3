// The handlers of the driver's copy functions. Each describes its call, and says how the driver
// makes a part of it.
#pragma once

#include "preload/accelerator/accelerate.h"

namespace gpuferry::accelerator {

template <Stream kDefault>
Stream Named(Stream stream) {
  return stream == kNullStream ? kDefault : stream;
}

template <Stream kDefault, MemoryType kTo, MemoryType kFrom>
Result CopyNow(Result (*real)(char*, char*, size_t), char* to, char* from, size_t bytes) {
  if (IsSmall(bytes)) return real(to, from, bytes);
  return Accelerate(
      {{{to}, kTo}, {{from}, kFrom}, bytes}, kDefault, /*asynchronous=*/false,
      [&](size_t first, size_t count) { return real(to + first, from + first, count); });
}

template <Stream kDefault, MemoryType kTo, MemoryType kFrom>
Result CopyAsync(Result (*real)(char*, char*, size_t, Stream), char* to, char* from, size_t bytes,
                 Stream stream) {
  if (IsSmall(bytes)) return real(to, from, bytes, stream);
  return Accelerate(
      {{{to}, kTo}, {{from}, kFrom}, bytes}, Named<kDefault>(stream), /*asynchronous=*/true,
      [&](size_t first, size_t count) { return real(to + first, from + first, count, stream); });
}

inline Copy2d RowsOf(Copy2d copy, size_t first, size_t count) {
  copy.from.y += first;
  copy.to.y += first;
  copy.height = count;
  return copy;
}

template <Stream kDefault>
Result Copy2dNow(Result (*real)(const Copy2d*), const Copy2d* copy) {
  if (copy == nullptr || IsSmall(copy->width * copy->height)) return real(copy);
  return Accelerate(Describe(*copy), kDefault, /*asynchronous=*/false,
                    [&](size_t first, size_t count) {
                      const Copy2d part = RowsOf(*copy, first, count);
                      return real(&part);
                    });
}

template <Stream kDefault>
Result Copy2dAsync(Result (*real)(const Copy2d*, Stream), const Copy2d* copy, Stream stream) {
  if (copy == nullptr || IsSmall(copy->width * copy->height)) return real(copy, stream);
  return Accelerate(Describe(*copy), Named<kDefault>(stream), /*asynchronous=*/true,
                    [&](size_t first, size_t count) {
                      const Copy2d part = RowsOf(*copy, first, count);
                      return real(&part, stream);
                    });
}

template <Stream kDefault>
Result CopyBatch12(Result (*real)(char**, char**, size_t*, size_t, BatchAttributes*, size_t*,
                                  size_t, size_t*, Stream),
                   char** to, char** from, size_t* sizes, size_t count, BatchAttributes* attributes,
                   size_t* firsts, size_t attribute_count, size_t* failed, Stream stream) {
  return AccelerateBatch({to, from, sizes, count, attributes, firsts, attribute_count},
                         Named<kDefault>(stream), [&](size_t* bytes) {
                           return real(to, from, bytes, count, attributes, firsts, attribute_count,
                                       failed, stream);
                         });
}

template <Stream kDefault>
Result CopyBatch13(Result (*real)(char**, char**, size_t*, size_t, BatchAttributes*, size_t*,
                                  size_t, Stream),
                   char** to, char** from, size_t* sizes, size_t count, BatchAttributes* attributes,
                   size_t* firsts, size_t attribute_count, Stream stream) {
  return AccelerateBatch({to, from, sizes, count, attributes, firsts, attribute_count},
                         Named<kDefault>(stream), [&](size_t* bytes) {
                           return real(to, from, bytes, count, attributes, firsts, attribute_count,
                                       stream);
                         });
}

}  // namespace gpuferry::accelerator
