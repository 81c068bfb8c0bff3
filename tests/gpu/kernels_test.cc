// Each kernel against its CPU version, at sizes that fill no block evenly.
#include <array>
#include <cstring>

#include "lib/base/units.h"
#include "lib/model/names.h"
#include "server/experiments/workloads/problem.h"
#include "tests/gpu/rig.h"

namespace gpuferry {
namespace {

using enum MemoryKind;

class Kernels : public GpuTest {
 protected:
  absl::Status RunMapped(const Work& work) {
    Problem problem(gpu(), host(), work);
    RETURN_IF_ERROR(problem.Place(kPinned));
    problem.Poison(work, kPinned);
    const Arrays arrays = work.Job(problem.In(kPinned), 0);
    for (uint32_t i = 0; i < work.iterations; ++i)
      gpu().Launch(*work.workload->kernel, work.Args(arrays, &Span::device, i), kDefaultStream);
    gpu().SynchronizeDevice();
    return problem.Check(work, arrays.output);
  }
};

TEST_P(Kernels, EveryWorkloadAgreesWithTheCpuInEveryType) {
  for (const Workload& workload : Workloads()) {
    for (const v1::Dtype dtype :
         {v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT64, v1::DTYPE_INT32, v1::DTYPE_INT64}) {
      if (!CheckSupports(workload, dtype).ok()) continue;
      for (const uint64_t elements : {1, 17 * 17, 83 * 83}) {
        Work work = Work::Of(workload, dtype, elements, 1, 2.5);
        work.iterations = 3;
        EXPECT_OK(RunMapped(work))
            << NameOf(workload.name) << " " << NameOf(dtype) << " " << elements;
      }
    }
  }
}

TEST_P(Kernels, MatmulAndHeatTakeAnyShape) {
  for (const v1::Workload workload : {v1::WORKLOAD_MATMUL, v1::WORKLOAD_HEAT}) {
    for (const Shape shape : {Shape{1, 70}, Shape{70, 1}, Shape{19, 150}, Shape{83, 17}}) {
      Work work = Work::Of(WorkloadOf(workload), v1::DTYPE_FLOAT32, shape, 1);
      work.iterations = 2;
      EXPECT_OK(RunMapped(work)) << NameOf(workload) << " " << FormatShape(shape);
    }
  }
}

TEST_P(Kernels, AProductOfRectanglesIsTheTextbooks) {
  const Buffer memory = Allocate(kPinned, 16 * sizeof(int32_t));
  const std::array<int32_t, 12> inputs = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  std::memcpy(memory->host, inputs.data(), sizeof inputs);
  gpu().Launch(*WorkloadOf(v1::WORKLOAD_MATMUL).kernel,
               {.type = ElementType::kInt32,
                .inputs = {memory->device, memory->device + 24},
                .output = memory->device + 48,
                .count = 6,
                .output_count = 4,
                .rows = 2,
                .columns = 3},
               kDefaultStream);
  gpu().SynchronizeDevice();
  std::array<int32_t, 4> product{};
  std::memcpy(product.data(), memory->host + 48, sizeof product);
  EXPECT_THAT(product, testing::ElementsAre(58, 64, 139, 154));
}

TEST_P(Kernels, GatherAndScatterMoveExactlyTheirPieces) {
  const std::array<uint64_t, 3> offsets = {4096, 16, 1024};
  const Buffer table = Allocate(kPinned, sizeof offsets);
  std::memcpy(table->host, offsets.data(), sizeof offsets);
  const Buffer source = Filled(kPinned, 8192, FreshPattern());
  const Buffer packed = Allocate(kDevice, 8192);
  const Buffer back = Allocate(kPinned, 8192);
  for (const uint64_t bytes : {1, 12, 48, 999}) {
    std::memset(back->host, 0, back->size);
    KernelArgs args{.inputs = {source->device},
                    .output = packed->device,
                    .count = 3 * bytes,
                    .rows = 3,
                    .columns = bytes,
                    .offsets = reinterpret_cast<const uint64_t*>(table->device)};
    gpu().Launch(kGatherKernel, args, kDefaultStream);
    args.inputs[0] = packed->device;
    args.output = back->device;
    gpu().Launch(kScatterKernel, args, kDefaultStream);
    gpu().SynchronizeDevice();
    std::vector<std::byte> expected(back->size);
    for (const uint64_t at : offsets) std::memcpy(&expected[at], source->host + at, bytes);
    EXPECT_EQ(std::memcmp(expected.data(), back->host, back->size), 0) << bytes;
  }
}

TEST_P(Kernels, TheSyntheticKernelTakesAnyRatioOfInputToOutput) {
  for (const auto& [in, out] :
       {std::pair(60'001, 250), std::pair(250, 60'001), std::pair(5'000, 4'000),
        std::pair(60'001, 1), std::pair(1, 60'001), std::pair(60'001, 0), std::pair(0, 60'001)}) {
    EXPECT_OK(RunMapped({.workload = &WorkloadOf(v1::WORKLOAD_SYNTHETIC),
                         .count = uint64_t(in),
                         .output_count = uint64_t(out),
                         .rounds = 7,
                         .reads = 3}));
  }
}

TEST_P(Kernels, TheCopyKernelsMoveExactlyTheirBytesAtAnyAlignment) {
  constexpr uint64_t kRoom = 10 * kMiB;
  const Buffer from = Filled(kPinned, kRoom, FreshPattern());
  const Buffer to = Allocate(kPinned, kRoom);
  const Buffer second = Allocate(kPinned, kRoom);
  for (const Kernel* kernel : {&kCopyKernel, &kCopyFromHostKernel, &kDuplexCopyKernel}) {
    for (const auto& [offset, size] :
         {std::pair<uint64_t, uint64_t>(16, 1), {16, 9 * kMiB + 15}, {3, 70'001}}) {
      for (const Buffer* target : {&to, &second})
        std::memset((*target)->host, 0, offset + size + 1);
      KernelArgs args{.inputs = {from->device}, .output = to->device + offset, .count = size};
      if (kernel == &kDuplexCopyKernel)
        std::tie(args.inputs[1], args.second_output) =
            std::pair(from->device + 32, second->device + offset);
      gpu().Launch(*kernel, args, kDefaultStream);
      gpu().SynchronizeDevice();
      EXPECT_EQ(std::memcmp(to->host + offset, from->host, size), 0) << size;
      EXPECT_EQ(std::memcmp(second->host + offset, from->host + 32, size) == 0,
                kernel == &kDuplexCopyKernel)
          << size;
      EXPECT_EQ(to->host[offset - 1] | to->host[offset + size] | second->host[offset + size],
                std::byte{0})
          << size;
    }
  }
}

TEST_P(Kernels, TheTransformMapsEachByteInPlace) {
  const Pattern pattern = FreshPattern();
  const Buffer data = Filled(kPinned, 70'001, pattern);
  gpu().Launch(kTransformKernel,
               {.inputs = {data->device}, .output = data->device, .count = data->size - 1},
               kDefaultStream);
  gpu().SynchronizeDevice();
  for (uint64_t i = 0; i + 1 < data->size; ++i)
    ASSERT_EQ(data->host[i], static_cast<std::byte>(pattern.Byte(i) * 5 + 1)) << i;
  EXPECT_EQ(data->host[data->size - 1], std::byte{pattern.Byte(data->size - 1)});
}

TEST_P(Kernels, IndicesDoNotWrapBeyondFourGibibytes) {
  if (simulated()) GTEST_SKIP() << "needs a GPU: the simulator moves only small data";
  const Pattern pattern = FreshPattern();
  const Buffer from = Filled(kDevice, 4 * kGiB + 1, pattern);
  const Buffer to = Filled(kDevice, from->size, pattern.Poison());
  gpu().Launch(kCopyKernel,
               {.inputs = {from->device}, .output = to->device, .count = from->size - 1},
               kDefaultStream);
  EXPECT_EQ(gpu().FindWrongByte(*to, pattern), 4 * kGiB);
}

INSTANTIATE_FOR_BOTH(Kernels);

}  // namespace
}  // namespace gpuferry
