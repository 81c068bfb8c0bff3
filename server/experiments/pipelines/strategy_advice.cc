#include "server/experiments/pipelines/strategy_advice.h"

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/model/shapes.h"

namespace gpuferry {
namespace {

constexpr std::string_view kPinning =
    R"(cudaHostRegister(in, in_bytes, cudaHostRegisterMapped);    // once
cudaHostRegister(out, out_bytes, cudaHostRegisterMapped);  // once
)";

constexpr std::string_view kSerialSketch =
    R"(cudaMemcpy(d_in, in, in_bytes, cudaMemcpyHostToDevice);
kernel<<<grid, block>>>(d_in, d_out);
cudaMemcpy(out, d_out, out_bytes, cudaMemcpyDeviceToHost);
)";

constexpr std::string_view kStaged =
    R"(gpuferry::StagedCopier copier;  // once; from staged_copier.h
copier.ToDevice(d_in, in, in_bytes);
kernel<<<grid, block>>>(d_in, d_out);
copier.ToHost(out, d_out, out_bytes);
)";

constexpr std::string_view kMapped = R"(cudaHostGetDevicePointer(&d_in, in, 0);
cudaHostGetDevicePointer(&d_out, out, 0);
kernel<<<grid, block>>>(d_in, d_out);
cudaDeviceSynchronize();  // out is now complete
)";

constexpr std::string_view kStreams =
    R"(for (int i = 0; i < {0}; ++i) {{  // n and m: one chunk's bytes in and out
  cudaStream_t s = streams[i % {1}];
  cudaMemcpyAsync(d_in + i * n, in + i * n, n, cudaMemcpyHostToDevice, s);
  kernel<<<grid, block, 0, s>>>(d_in + i * n, d_out + i * m);
  cudaMemcpyAsync(out + i * m, d_out + i * m, m, cudaMemcpyDeviceToHost, s);
}}
cudaDeviceSynchronize();
)";

constexpr std::string_view kLanes =
    R"(for (int i = 0; i < {0}; ++i) {{  // n and m: one chunk's bytes in and out
  int k = i % {1};
  cudaStreamWaitEvent(send, computed[k]);
  cudaMemcpyAsync(d_in[k], in + i * n, n, cudaMemcpyHostToDevice, send);
  cudaEventRecord(sent[k], send);
  cudaStreamWaitEvent(compute, sent[k]);
  cudaStreamWaitEvent(compute, received[k]);
  kernel<<<grid, block, 0, compute>>>(d_in[k], d_out[k]);
  cudaEventRecord(computed[k], compute);
  cudaStreamWaitEvent(receive, computed[k]);
  cudaMemcpyAsync(out + i * m, d_out[k], m, cudaMemcpyDeviceToHost, receive);
  cudaEventRecord(received[k], receive);
}}
cudaDeviceSynchronize();
)";

}  // namespace

std::string JobSizeOf(const v1::Measurement& m) {
  const std::string& shape = m.shape();
  return shape.empty() ? FormatBytes(m.bytes() / m.jobs()) : shape;
}

std::string JobsOf(const v1::Measurement& m) {
  return fmt::format("{} of {}", Counted(m.jobs(), NameOf(m.workload()) + " job"), JobSizeOf(m));
}

std::string SettingOf(const v1::Measurement& m) {
  if (m.strategy() == v1::STRATEGY_AHEAD) return "prefetching of the next batch";
  if (!m.has_streams()) return NameOf(m.strategy());
  const bool plain = m.strategy() == v1::STRATEGY_STREAMS;
  return fmt::format("{}{} {}", plain ? "" : NameOf(m.strategy()) + " with ",
                     Counted(m.jobs(), "chunk"),
                     UsesRing(m) ? fmt::format("and a ring of {}", m.streams())
                                 : "on " + Counted(m.streams(), "stream"));
}

std::string HowTo(const v1::Measurement& m) {
  switch (m.strategy()) {
    case v1::STRATEGY_PAGEABLE:
      return "Keep the copies as they are.";
    case v1::STRATEGY_STAGED:
      return "Leave the data pageable, and copy it with gpuferry's StagedCopier.";
    case v1::STRATEGY_PINNED:
      return "Pin and reuse the host buffers, and keep the copies as they are.";
    case v1::STRATEGY_MAPPED:
      return "Pin the buffers, and let the kernel use them where they are.";
    case v1::STRATEGY_MANAGED:
      return "Use managed memory, and prefetch it each way.";
    case v1::STRATEGY_LANES:
      return "Pin the buffers, and use one stream each for sends, kernels and receives, joined by "
             "events.";
    case v1::STRATEGY_GRAPH:
      return "Pin the buffers, capture the pipeline once as a CUDA graph, and replay it.";
    default:
      return "Pin the buffers, and queue each job's copies and kernel on a stream.";
  }
}

std::string CodeSketchOf(const v1::Measurement& m, bool pin_first) {
  if (m.strategy() == v1::STRATEGY_PAGEABLE) return std::string(kSerialSketch);
  if (m.strategy() == v1::STRATEGY_STAGED) return std::string(kStaged);
  std::string sketch(pin_first ? kPinning : "");
  if (!m.has_streams())
    return sketch.append(m.strategy() == v1::STRATEGY_MAPPED ? kMapped : kSerialSketch);
  return sketch + fmt::format(fmt::runtime(UsesRing(m) ? kLanes : kStreams), m.jobs(), m.streams());
}

}  // namespace gpuferry
