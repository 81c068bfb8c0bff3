// The command-line flags that set the fields of a spec.
#pragma once

#include <string_view>

namespace gpuferry {

// How a flag's value is read, and what --help calls it. Sizes and counts set integer fields;
// number, time and rate set doubles; a name or a list sets enums or strings; a trace sets a
// profile. A field that is not repeated refuses a second value.
enum class ValueKind {
  kName,
  kList,
  kPath,
  kTrace,
  kSize,
  kSizes,
  kCount,
  kCounts,
  kNumber,
  kTime,
  kRate,
  kLabel
};

struct SpecFlag {
  std::string_view name;
  ValueKind kind;
  std::string_view help;
  // Set for a switch, which stands for this value. Turned off, it leaves the field at its default.
  std::string_view implied_value;
  bool required = false;
};

// A flag, and the number of the proto field that it sets.
struct FieldFlag {
  int field;
  SpecFlag flag;
  // Optional: the field that takes its place if there are several values.
  int list_field = 0;
};

// The flags that several experiments take. Define such a flag here: --help has one line for a name.
inline constexpr SpecFlag kSizesFlag = {
    "--sizes", ValueKind::kSizes,
    "Such as 64MiB,1GB; A..B doubles, A..B:N is N even steps, A..B+S adds S"};
inline constexpr SpecFlag kSizeFlag = {"--size", ValueKind::kSizes,
                                       "As --sizes; file and topology take one size"};
inline constexpr SpecFlag kMemoryFlag = {
    "--memory", ValueKind::kList,
    "pageable, fresh, fresh-huge, pinned, write-combined, registered, managed, managed-prefetch"};
inline constexpr SpecFlag kShapeFlag = {
    "--shape", ValueKind::kList, "RxC, such as 2048x2048: heat's grid, or matmul of RxC by CxR"};
inline constexpr SpecFlag kDirectionFlag = {"--direction", ValueKind::kList,
                                            "h2d, d2h; for transfer also duplex, d2d"};
inline constexpr SpecFlag kStreamsFlag = {"--streams", ValueKind::kCounts,
                                          "Streams, or buffers in the ring; 1..16 gives a curve"};
inline constexpr SpecFlag kWorkloadFlag = {"--workload", ValueKind::kList,
                                           "add, hypot, polar, matmul, heat, synthetic"};
inline constexpr SpecFlag kDtypeFlag = {"--dtype", ValueKind::kList,
                                        "float32, float64, int32, int64"};
inline constexpr SpecFlag kStrategyFlag = {"--strategy", ValueKind::kList,
                                           "Only these; --dry-run shows the experiment's own"};
inline constexpr SpecFlag kOpsPerByteFlag = {"--ops-per-byte", ValueKind::kNumber,
                                             "Arithmetic of the synthetic workload"};
inline constexpr SpecFlag kFrameworkFlag = {
    "--framework", ValueKind::kName, "What your program is in: cuda, pytorch, cupy, numba or jax"};
inline constexpr SpecFlag kRepeatsFlag = {
    "--repeats", ValueKind::kCount, "Copies in a sample; or runs of your job on the same buffers"};

}  // namespace gpuferry
