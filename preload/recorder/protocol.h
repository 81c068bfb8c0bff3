// What the client and the recorder agree on. Each recorded process writes one file in the folder,
// with a Chrome trace event on each line.
#pragma once

#include <cstdint>

namespace gpuferry::recorder {

// The driver loads the library that this names.
inline constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kFolderVariable = "GPUFERRY_RECORDER_FOLDER";
// Whole milliseconds from the start of CUDA in the process, and from the start of the recording.
inline constexpr const char* kSkipVariable = "GPUFERRY_RECORDER_SKIP";
inline constexpr const char* kDurationVariable = "GPUFERRY_RECORDER_DURATION";
// Optional: the only libcupti to try.
inline constexpr const char* kCuptiVariable = "GPUFERRY_RECORDER_CUPTI";

// The start of a process's file's name. The recorder makes that file read-only if a write fails,
// which needs no room on the disk.
inline constexpr const char* kProcessFilePrefix = "process-";

// This file appears in the folder when a process has been recorded for the whole duration.
inline constexpr const char* kTimeUpFile = "time-up";

// Categories of events beyond those of PyTorch's profiler. The name of the first is the version of
// CUPTI, of the second a framework that is loaded, and of the third what went wrong, in words.
inline constexpr const char* kRecorderCategory = "gpuferry_recorder";
inline constexpr const char* kFrameworkCategory = "gpuferry_framework";
inline constexpr const char* kProblemCategory = "gpuferry_problem";
// The name is the UUID of the GPU that the process knows by the argument "device".
inline constexpr const char* kGpuCategory = "gpuferry_gpu";
// A span in which the accelerator worked, named "HtoD" or "DtoH", and then "copy" or "memcpy".
inline constexpr const char* kAcceleratorCategory = "gpuferry_accelerator";

// The recorder exports these for the accelerator. The first gives the time, and the second records
// a span from such a time until now. Neither allocates.
extern "C" uint64_t GpuferryRecorderTime();
extern "C" void GpuferryRecordAcceleration(const char* name, uint64_t start);

}  // namespace gpuferry::recorder
