// The staged copier, for C and for other languages. It needs no CUDA header, and any thread may
// call it at any time. Each GPU gets one StagedCopier, with up to 16 threads and 64 MiB of pinned
// memory, at its first large copy. GPUFERRY_STAGED_THREADS lowers both.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// What a cudaStream_t and a CUstream point to.
struct CUstream_st;

// What each function returns. Later releases may add failures.
enum gpuferry_staged_status {
  GPUFERRY_STAGED_OK = 0,
  // A pointer is not to the right kind of memory, or a setting is wrong.
  GPUFERRY_STAGED_BAD_INPUT = 1,
  // This process was forked from one that had used CUDA.
  GPUFERRY_STAGED_FORKED = 2,
  // The driver is missing, or a call of CUDA or of the system failed.
  GPUFERRY_STAGED_FAILED = 3
};

// Loads the driver, and tells whether this process can copy. Calling it is optional.
int gpuferry_staged_init(void);

// Any size and alignment, on whichever GPU holds `device`. A copy begins when a kernel queued on
// `after` (NULL for that GPU's default stream) would, and returns when the data has arrived. Large
// copies for one GPU take turns. The thread's current device stays as it was.
int gpuferry_staged_to_device(void* device, const void* host, size_t bytes,
                              struct CUstream_st* after);
int gpuferry_staged_to_host(void* host, const void* device, size_t bytes,
                            struct CUstream_st* after);

// Waits as a copy does for `after`. Call it first if a second stream writes or reads `memory`, such
// as mapped host memory. NULL is the default stream of the GPU that allocated that memory.
int gpuferry_staged_wait(const void* memory, struct CUstream_st* stream);

// Ends the threads and frees the pinned memory, until the next large copy.
int gpuferry_staged_release(void);

// The cause of this thread's last failure, in words. It is valid until the next failure.
const char* gpuferry_staged_error(void);

#ifdef __cplusplus
}
#endif
