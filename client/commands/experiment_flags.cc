#include "client/commands/experiment_flags.h"

#include <array>

#include "gpuferry/v1/spec.pb.h"

namespace gpuferry {
namespace {

// The flags that several experiments take. Define such a flag here: --help has one line for a name.
constexpr SpecFlag kSizesFlag = {
    "--sizes", ValueKind::kSizes,
    "Such as 64MiB,1GB; A..B doubles, A..B:N is N even steps, A..B+S adds S"};
constexpr SpecFlag kSizeFlag = {"--size", ValueKind::kSizes,
                                "As --sizes; file and topology take one size"};
constexpr SpecFlag kMemoryFlag = {
    "--memory", ValueKind::kList,
    "pageable, fresh, fresh-huge, pinned, write-combined, registered, managed, managed-prefetch"};
constexpr SpecFlag kShapeFlag = {"--shape", ValueKind::kList,
                                 "RxC, such as 2048x2048: heat's grid, or matmul of RxC by CxR"};
constexpr SpecFlag kDirectionFlag = {"--direction", ValueKind::kList,
                                     "h2d, d2h; for transfer also duplex, d2d"};
constexpr SpecFlag kStreamsFlag = {"--streams", ValueKind::kCounts,
                                   "Streams, or buffers in the ring; 1..16 gives a curve"};
constexpr SpecFlag kWorkloadFlag = {"--workload", ValueKind::kList,
                                    "add, hypot, polar, matmul, heat, synthetic"};
constexpr SpecFlag kDtypeFlag = {"--dtype", ValueKind::kList, "float32, float64, int32, int64"};
constexpr SpecFlag kStrategyFlag = {"--strategy", ValueKind::kList,
                                    "Only these; --dry-run shows the experiment's own"};
constexpr SpecFlag kOpsPerByteFlag = {"--ops-per-byte", ValueKind::kNumber,
                                      "Arithmetic of the synthetic workload"};
constexpr SpecFlag kFrameworkFlag = {"--framework", ValueKind::kName,
                                     "What your program is in: cuda, pytorch, cupy, numba or jax"};
constexpr SpecFlag kRepeatsFlag = {"--repeats", ValueKind::kCount,
                                   "Copies in a sample; or runs of your job on the same buffers"};

constexpr std::array kAdviseFlags = std::to_array<FieldFlag>({
    {v1::AdviseSpec::kMemoryFieldNumber, kMemoryFlag},
    {v1::AdviseSpec::kInputBytesFieldNumber,
     {"--in", ValueKind::kSize, "What your job sends to the GPU", "", /*required=*/true}},
    {v1::AdviseSpec::kOutputBytesFieldNumber,
     {"--out", ValueKind::kSize, "What it gets back", "", /*required=*/true}},
    {v1::AdviseSpec::kOutputBytesFieldNumber,
     {"--out-size", ValueKind::kSize,
      "The same as --out, for fleet run, where --out names a folder"}},
    {v1::AdviseSpec::kKernelSecondsFieldNumber,
     {"--kernel", ValueKind::kTime, "Its kernel's time on resident data", "", /*required=*/true}},
    {v1::AdviseSpec::kReadsFieldNumber,
     {"--reads", ValueKind::kCount, "How often the kernel reads each input byte (1)"}},
    {v1::AdviseSpec::kSplittableFieldNumber,
     {"--no-split", ValueKind::kName, "The job cannot be cut into independent chunks", "false"}},
    {v1::AdviseSpec::kRepeatsFieldNumber, kRepeatsFlag},
    {v1::AdviseSpec::kFrameworkFieldNumber, kFrameworkFlag},
    {v1::AdviseSpec::kLoopFieldNumber,
     {"--loop", ValueKind::kName, "The next batch is ready, and can be sent during this one",
      "true"}},
    {v1::AdviseSpec::kFreshOutputFieldNumber,
     {"--fresh-output", ValueKind::kName, "Each output lands in newly allocated memory", "true"}},
    {v1::AdviseSpec::kFreshOutputFieldNumber,
     {"--reused-output", ValueKind::kName,
      "The output buffer is allocated once, and not for each run", "false"}},
});

constexpr std::array kBatchFlags = std::to_array<FieldFlag>({
    {v1::BatchSpec::kSizesFieldNumber, kSizesFlag},
    {v1::BatchSpec::kSizesFieldNumber, kSizeFlag},
    {v1::BatchSpec::kCopiesFieldNumber, {"--copies", ValueKind::kCount, "Pieces, each of --sizes"}},
    {v1::BatchSpec::kDirectionsFieldNumber, kDirectionFlag},
    {v1::BatchSpec::kMemoriesFieldNumber, kMemoryFlag},
    {v1::BatchSpec::kStrategiesFieldNumber, kStrategyFlag},
});

constexpr std::array kCheckFlags = std::to_array<FieldFlag>({
    {v1::CheckSpec::kMinH2DBytesPerSecondFieldNumber,
     {"--min-h2d", ValueKind::kRate,
      "Fail below this pinned bandwidth to the GPU, such as 20GB/s"}},
    {v1::CheckSpec::kMinD2HBytesPerSecondFieldNumber,
     {"--min-d2h", ValueKind::kRate, "The same from the GPU"}},
    {v1::CheckSpec::kExpectGpusFieldNumber,
     {"--expect-gpus", ValueKind::kCount, "Fail if the host has fewer GPUs"}},
});

constexpr std::array kFileFlags = std::to_array<FieldFlag>({
    {v1::FileSpec::kSizeFieldNumber, kSizeFlag},
    {v1::FileSpec::kStrategiesFieldNumber, kStrategyFlag},
    {v1::FileSpec::kPathFieldNumber,
     {"--file", ValueKind::kPath,
      "A file under the daemon's --data-dir, instead of a generated one"}},
    {v1::FileSpec::kOutputFieldNumber,
     {"--output", ValueKind::kPath, "Keep the result as this new file under --data-dir"}},
    {v1::FileSpec::kDeviceMemoryFieldNumber,
     {"--device-memory", ValueKind::kSize, "The most GPU memory to use"}},
    {v1::FileSpec::kPassesFieldNumber,
     {"--passes", ValueKind::kCounts, "Times that the kernel goes over the file"}},
    {v1::FileSpec::kReadersFieldNumber, {"--readers", ValueKind::kCount, "Threads that read it"}},
});

constexpr std::array kOffloadFlags = std::to_array<FieldFlag>({
    {v1::OffloadSpec::kSizesFieldNumber, kSizesFlag},
    {v1::OffloadSpec::kSizesFieldNumber, kSizeFlag},
    {v1::OffloadSpec::kShapesFieldNumber, kShapeFlag},
    {v1::OffloadSpec::kWorkloadsFieldNumber, kWorkloadFlag},
    {v1::OffloadSpec::kDtypesFieldNumber, kDtypeFlag},
    {v1::OffloadSpec::kStrategiesFieldNumber, kStrategyFlag},
    {v1::OffloadSpec::kOperationsPerByteFieldNumber, kOpsPerByteFlag},
    {v1::OffloadSpec::kElementsFieldNumber,
     {"--elements", ValueKind::kCounts, "Elements in each array, such as 1k..32M"}},
    {v1::OffloadSpec::kIterationsFieldNumber,
     {"--iterations", ValueKind::kCounts, "Kernel runs between the copies"}},
    {v1::OffloadSpec::kAllocationsFieldNumber,
     {"--allocation", ValueKind::kList, "Of the output: once, each-call, fresh, fresh-huge"}},
});

constexpr std::array kOverlapFlags = std::to_array<FieldFlag>({
    {v1::OverlapSpec::kSizesFieldNumber, kSizesFlag},
    {v1::OverlapSpec::kSizesFieldNumber, kSizeFlag},
    {v1::OverlapSpec::kShapesFieldNumber, kShapeFlag},
    {v1::OverlapSpec::kWorkloadFieldNumber, kWorkloadFlag},
    {v1::OverlapSpec::kDtypeFieldNumber, kDtypeFlag},
    {v1::OverlapSpec::kStrategiesFieldNumber, kStrategyFlag},
    {v1::OverlapSpec::kOperationsPerByteFieldNumber, kOpsPerByteFlag},
    {v1::OverlapSpec::kJobsFieldNumber,
     {"--jobs", ValueKind::kCounts, "Independent jobs, each of --sizes; 1..32 gives a curve"},
     v1::OverlapSpec::kJobCountsFieldNumber},
    {v1::OverlapSpec::kStreamsFieldNumber, kStreamsFlag, v1::OverlapSpec::kStreamCountsFieldNumber},
    {v1::OverlapSpec::kTuneSecondsFieldNumber,
     {"--tune", ValueKind::kTime, "Search strategy, chunk size and stream count for 10 s", "10s"}},
    {v1::OverlapSpec::kTuneSecondsFieldNumber,
     {"--tune-time", ValueKind::kTime, "The same for this long"}},
});

constexpr std::array kReplayFlags = std::to_array<FieldFlag>({
    {v1::ReplaySpec::kFrameworkFieldNumber, kFrameworkFlag},
    {v1::ReplaySpec::kProfileFieldNumber,
     {"--trace", ValueKind::kTrace, "A trace of your program, as diagnose reads", "",
      /*required=*/true}},
    {v1::ReplaySpec::kWhatIfFieldNumber,
     {"--what-if", ValueKind::kName, "The trace is from another machine: try this one's link",
      "true"}},
});

constexpr std::array kTopologyFlags = std::to_array<FieldFlag>({
    {v1::TopologySpec::kSizeFieldNumber, kSizeFlag},
});

constexpr std::array kTransferFlags = std::to_array<FieldFlag>({
    {v1::TransferSpec::kSizesFieldNumber, kSizesFlag},
    {v1::TransferSpec::kSizesFieldNumber, kSizeFlag},
    {v1::TransferSpec::kDirectionsFieldNumber, kDirectionFlag},
    {v1::TransferSpec::kMemoriesFieldNumber, kMemoryFlag},
    {v1::TransferSpec::kEnginesFieldNumber, {"--engine", ValueKind::kList, "copy, kernel, staged"}},
    {v1::TransferSpec::kCallsFieldNumber, {"--call", ValueKind::kList, "async, blocking, waited"}},
    {v1::TransferSpec::kClockFieldNumber, {"--clock", ValueKind::kName, "device or host"}},
    {v1::TransferSpec::kRepeatsFieldNumber, kRepeatsFlag},
    {v1::TransferSpec::kStreamCountsFieldNumber, kStreamsFlag},
});

}  // namespace

std::span<const FieldFlag> ExperimentFlags(v1::Experiment experiment) {
  switch (experiment) {
    case v1::EXPERIMENT_ADVISE:
      return kAdviseFlags;
    case v1::EXPERIMENT_BATCH:
      return kBatchFlags;
    case v1::EXPERIMENT_CHECK:
      return kCheckFlags;
    case v1::EXPERIMENT_FILE:
      return kFileFlags;
    case v1::EXPERIMENT_OFFLOAD:
      return kOffloadFlags;
    case v1::EXPERIMENT_OVERLAP:
      return kOverlapFlags;
    case v1::EXPERIMENT_REPLAY:
      return kReplayFlags;
    case v1::EXPERIMENT_TOPOLOGY:
      return kTopologyFlags;
    case v1::EXPERIMENT_TRANSFER:
      return kTransferFlags;
    default:
      return {};
  }
}

}  // namespace gpuferry
