#include "preload/recorder/cupti_abi.h"

#include <gtest/gtest.h>

#ifdef HAS_CUPTI_HEADER
#include <cupti.h>
#endif

namespace gpuferry::cupti {
namespace {

#ifdef HAS_CUPTI_HEADER

template <typename Theirs>
void ExpectSameWork(size_t start, size_t end, size_t device, size_t stream, size_t correlation) {
  EXPECT_EQ(start, offsetof(Theirs, start));
  EXPECT_EQ(end, offsetof(Theirs, end));
  EXPECT_EQ(device, offsetof(Theirs, deviceId));
  EXPECT_EQ(stream, offsetof(Theirs, streamId));
  EXPECT_EQ(correlation, offsetof(Theirs, correlationId));
}

template <typename Ours, typename... Theirs>
void ExpectSameWork() {
  (ExpectSameWork<Theirs>(offsetof(Ours, start), offsetof(Ours, end), offsetof(Ours, device),
                          offsetof(Ours, stream), offsetof(Ours, correlation)),
   ...);
}

TEST(CuptiAbi, RecordsAreLaidOutAsInNvidiasHeader) {
  ExpectSameWork<CopyRecord, CUpti_ActivityMemcpy, CUpti_ActivityMemcpy5, CUpti_ActivityMemset4>();
  ExpectSameWork<KernelRecord, CUpti_ActivityKernel4, CUpti_ActivityKernel8>();
  ExpectSameWork<PeerCopyRecord, CUpti_ActivityMemcpyPtoP, CUpti_ActivityMemcpyPtoP4>();
  ExpectSameWork<GraphRecord, CUpti_ActivityGraphTrace>();
#if CUPTI_API_VERSION >= 26
  EXPECT_EQ(offsetof(BatchRecord, copies), offsetof(CUpti_ActivityMemcpy6, copyCount));
#endif
  EXPECT_EQ(offsetof(KernelRecord, name), offsetof(CUpti_ActivityKernel8, name));
  EXPECT_EQ(offsetof(CopyRecord, copy_kind), offsetof(CUpti_ActivityMemcpy5, copyKind));
  EXPECT_EQ(offsetof(CopyRecord, source_kind), offsetof(CUpti_ActivityMemcpy5, srcKind));
  EXPECT_EQ(offsetof(CopyRecord, destination_kind), offsetof(CUpti_ActivityMemcpy5, dstKind));
  EXPECT_EQ(offsetof(CopyRecord, bytes), offsetof(CUpti_ActivityMemcpy5, bytes));
  EXPECT_EQ(offsetof(CopyRecord, runtime_correlation),
            offsetof(CUpti_ActivityMemcpy5, runtimeCorrelationId));
  EXPECT_EQ(offsetof(CallRecord, callback), offsetof(CUpti_ActivityAPI, cbid));
  EXPECT_EQ(offsetof(CallRecord, start), offsetof(CUpti_ActivityAPI, start));
  EXPECT_EQ(offsetof(CallRecord, thread), offsetof(CUpti_ActivityAPI, threadId));
  EXPECT_EQ(offsetof(CallRecord, correlation), offsetof(CUpti_ActivityAPI, correlationId));
}

TEST(CuptiAbi, ConstantsAreThoseOfNvidiasHeader) {
  const std::vector<std::pair<int, int>> pairs = {
      {kMultipleSubscribers, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED},
      {kDriverDomain, CUPTI_CB_DOMAIN_DRIVER_API},
      {kRuntimeDomain, CUPTI_CB_DOMAIN_RUNTIME_API},
      {kMemcpy, CUPTI_ACTIVITY_KIND_MEMCPY},
      {kMemset, CUPTI_ACTIVITY_KIND_MEMSET},
      {kDriverCall, CUPTI_ACTIVITY_KIND_DRIVER},
      {kRuntimeCall, CUPTI_ACTIVITY_KIND_RUNTIME},
      {kConcurrentKernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
      {kPeerCopy, CUPTI_ACTIVITY_KIND_MEMCPY2},
      {kGraph, CUPTI_ACTIVITY_KIND_GRAPH_TRACE},
      {kManaged, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED},
      {kHostToDevice, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
      {kArrayToHost, CUPTI_ACTIVITY_MEMCPY_KIND_ATOH},
      {kPageable, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE},
      {kPinned, CUPTI_ACTIVITY_MEMORY_KIND_PINNED},
      {kForcedFlush, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED}};
  for (const auto& [ours, theirs] : pairs) EXPECT_EQ(ours, theirs);
}

#else

TEST(CuptiAbi, IsThatOfNvidiasHeader) { GTEST_SKIP() << "this CUDA toolkit has no cupti.h"; }

#endif

}  // namespace
}  // namespace gpuferry::cupti
