#include "client/commands/experiment_flags.h"

#include <array>

#include "gpuferry/v1/spec.pb.h"

namespace gpuferry {
namespace {

// A flag's help lists only the values that its experiment takes.
constexpr SpecFlag Sizes(std::string_view help) { return {"--sizes", ValueKind::kSizes, help}; }
constexpr SpecFlag Memories(std::string_view help) { return {"--memory", ValueKind::kList, help}; }
constexpr SpecFlag Strategies(std::string_view help) {
  return {"--strategy", ValueKind::kList, help};
}

constexpr SpecFlag kSizeFlag = {"--size", ValueKind::kSizes, "The same as --sizes"};
constexpr SpecFlag kShapeFlag = {"--shape", ValueKind::kList,
                                 "RxC, such as 2048x2048: heat's grid, or matmul of RxC by CxR"};
constexpr std::string_view kWorkloadNames = "add, hypot, polar, matmul, heat, synthetic";
constexpr std::string_view kDtypeNames = "float32, float64, int32, int64";
constexpr SpecFlag kOpsPerByteFlag = {"--ops-per-byte", ValueKind::kNumber,
                                      "Arithmetic of the synthetic workload"};
constexpr SpecFlag kFrameworkFlag = {"--framework", ValueKind::kName,
                                     "What your program is in: cuda, pytorch, cupy, numba or jax"};

constexpr std::array kAdviseFlags = std::to_array<FieldFlag>({
    {v1::AdviseSpec::kMemoryFieldNumber,
     {"--memory", ValueKind::kName, "Where the data starts: pageable or pinned"}},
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
    {v1::AdviseSpec::kRepeatsFieldNumber,
     {"--repeats", ValueKind::kCount, "Runs of your job on the same buffers (1)"}},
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
    {v1::BatchSpec::kSizesFieldNumber, Sizes("Of one piece, such as 256,4KiB; A..B doubles")},
    {v1::BatchSpec::kSizesFieldNumber, kSizeFlag},
    {v1::BatchSpec::kCopiesFieldNumber, {"--copies", ValueKind::kCount, "Pieces, each of --sizes"}},
    {v1::BatchSpec::kDirectionsFieldNumber, {"--direction", ValueKind::kList, "h2d, d2h"}},
    {v1::BatchSpec::kMemoriesFieldNumber, Memories("pinned, pageable")},
    {v1::BatchSpec::kStrategiesFieldNumber,
     Strategies("one-by-one, packed, 2d, graph, gather, batch-call")},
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
    {v1::FileSpec::kSizeFieldNumber, {"--size", ValueKind::kSize, "Of the generated file (1GB)"}},
    {v1::FileSpec::kStrategiesFieldNumber, Strategies("mapped, registered, chunked")},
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
    {v1::OffloadSpec::kSizesFieldNumber,
     Sizes("Of each array, instead of --elements; A..B doubles")},
    {v1::OffloadSpec::kSizesFieldNumber, kSizeFlag},
    {v1::OffloadSpec::kShapesFieldNumber, kShapeFlag},
    {v1::OffloadSpec::kWorkloadsFieldNumber, {"--workload", ValueKind::kList, kWorkloadNames}},
    {v1::OffloadSpec::kDtypesFieldNumber, {"--dtype", ValueKind::kList, kDtypeNames}},
    {v1::OffloadSpec::kStrategiesFieldNumber,
     Strategies("cpu-single, cpu-all, pageable, staged, pinned, mapped, copy-each-step, resident")},
    {v1::OffloadSpec::kOperationsPerByteFieldNumber, kOpsPerByteFlag},
    {v1::OffloadSpec::kElementsFieldNumber,
     {"--elements", ValueKind::kCounts, "Elements in each array, such as 1k..32M"}},
    {v1::OffloadSpec::kIterationsFieldNumber,
     {"--iterations", ValueKind::kCounts, "Kernel runs between the copies"}},
    {v1::OffloadSpec::kAllocationsFieldNumber,
     {"--allocation", ValueKind::kList, "Of the output: once, each-call, fresh, fresh-huge"}},
});

constexpr std::array kOverlapFlags = std::to_array<FieldFlag>({
    {v1::OverlapSpec::kChunksFieldNumber,
     {"--chunks", ValueKind::kCounts,
      "Cut one job into up to 256, on a stream each; 1..64 gives a curve"}},
    {v1::OverlapSpec::kKernelSecondsFieldNumber,
     {"--kernel", ValueKind::kTimes, "Your kernel's time for one whole job, such as 1ms,5ms"}},
    {v1::OverlapSpec::kMemoriesFieldNumber, Memories("pinned, pageable")},
    {v1::OverlapSpec::kSizesFieldNumber,
     Sizes("Of each input of one job (1MiB, or 128MiB with --chunks)")},
    {v1::OverlapSpec::kSizesFieldNumber, kSizeFlag},
    {v1::OverlapSpec::kShapesFieldNumber, kShapeFlag},
    {v1::OverlapSpec::kWorkloadFieldNumber, {"--workload", ValueKind::kName, kWorkloadNames}},
    {v1::OverlapSpec::kDtypeFieldNumber, {"--dtype", ValueKind::kName, kDtypeNames}},
    {v1::OverlapSpec::kStrategiesFieldNumber,
     Strategies("pageable, staged, pinned, mapped, managed, streams, streams-by-phase, "
                "default-stream, lanes, graph")},
    {v1::OverlapSpec::kOperationsPerByteFieldNumber, kOpsPerByteFlag},
    {v1::OverlapSpec::kJobsFieldNumber,
     {"--jobs", ValueKind::kCounts, "Independent jobs, each of --sizes; 1..32 gives a curve"},
     v1::OverlapSpec::kJobCountsFieldNumber},
    {v1::OverlapSpec::kStreamsFieldNumber,
     {"--streams", ValueKind::kCounts, "Streams, or buffers in the ring; 1..16 gives a curve"},
     v1::OverlapSpec::kStreamCountsFieldNumber},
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
    {v1::TopologySpec::kSizeFieldNumber, {"--size", ValueKind::kSize, "Of one copy (64MiB)"}},
});

constexpr std::array kTransferFlags = std::to_array<FieldFlag>({
    {v1::TransferSpec::kSizesFieldNumber,
     Sizes("Such as 64MiB,1GB; A..B doubles, A..B:N is N even steps, A..B+S adds S")},
    {v1::TransferSpec::kSizesFieldNumber, kSizeFlag},
    {v1::TransferSpec::kDirectionsFieldNumber,
     {"--direction", ValueKind::kList, "h2d, d2h, duplex, d2d"}},
    {v1::TransferSpec::kMemoriesFieldNumber,
     Memories("pageable, fresh, fresh-huge, pinned, write-combined, registered, managed, "
              "managed-prefetch")},
    {v1::TransferSpec::kEnginesFieldNumber, {"--engine", ValueKind::kList, "copy, kernel, staged"}},
    {v1::TransferSpec::kCallsFieldNumber, {"--call", ValueKind::kList, "async, blocking, waited"}},
    {v1::TransferSpec::kClockFieldNumber, {"--clock", ValueKind::kName, "device or host"}},
    {v1::TransferSpec::kRepeatsFieldNumber, {"--repeats", ValueKind::kCount, "Copies in a sample"}},
    {v1::TransferSpec::kStreamCountsFieldNumber,
     {"--streams", ValueKind::kCounts, "Streams that share each copy; 1..16 gives a curve"}},
});

}  // namespace

ExperimentCommandLine CommandLineOf(v1::Experiment experiment) {
  switch (experiment) {
    case v1::EXPERIMENT_ADVISE:
      return {kAdviseFlags, "Find the best way for your own job to move its data."};
    case v1::EXPERIMENT_BATCH:
      return {kBatchFlags, "Time ways to make many small copies.", R"(Example:
  gpuferry run batch --copies 400 --sizes 1KiB..64KiB --memory pageable)"};
    case v1::EXPERIMENT_CHECK:
      return {kCheckFlags, "Give each GPU's link a verdict."};
    case v1::EXPERIMENT_FILE:
      return {kFileFlags, "Time ways to put a large file through a kernel.", R"(Example:
  gpuferry run file --size 2GB --device-memory 256MiB)"};
    case v1::EXPERIMENT_OFFLOAD:
      return {kOffloadFlags, "Time the GPU, with its copies, against the CPU.", R"(Example:
  gpuferry run offload --workload polar --dtype float32,float64 --elements 1k..4M)"};
    case v1::EXPERIMENT_OVERLAP:
      return {kOverlapFlags, "Time ways to overlap copies with kernels.", R"(Examples:
  gpuferry run overlap --chunks 1..64 --kernel 3ms && gpuferry code > program.cu
  gpuferry run overlap --workload add --sizes 32MiB --jobs 16 --tune
  gpuferry run overlap --shape 2048x2048 --streams 1..8)"};
    case v1::EXPERIMENT_REPLAY:
      return {kReplayFlags, "Replay a step of a traced program, with each fix."};
    case v1::EXPERIMENT_TOPOLOGY:
      return {kTopologyFlags, "Time GPUs beside each other, between each other, and by NUMA node."};
    case v1::EXPERIMENT_TRANSFER:
      return {kTransferFlags, "Time single copies, by size, direction and memory.", R"(Example:
  gpuferry run transfer --sizes 1KiB..1GiB --direction h2d,d2h,duplex --memory pinned,pageable)"};
    default:
      return {};
  }
}

}  // namespace gpuferry
