#include "lib/model/strategy_code.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "lib/model/shapes.h"

namespace gpuferry {
namespace {

constexpr const char* kPinning =
    R"(cudaHostRegister($, JOBS * n * sizeof(T), cudaHostRegisterMapped);  // once
cudaHostRegister(out, JOBS * m * sizeof(T), cudaHostRegisterMapped);  // once
)";

constexpr const char* kSerial = R"(for (int i = 0; i < JOBS; ++i) {
  cudaMemcpy(d_$, $ + i * n, n * sizeof(T), cudaMemcpyHostToDevice);
  kernel<<<grid, block>>>(`d_$`, d_out);
  cudaMemcpy(out + i * m, d_out, m * sizeof(T), cudaMemcpyDeviceToHost);
}
)";

constexpr const char* kStaged = R"(static gpuferry::StagedCopier copier;  // from staged_copier.h
for (int i = 0; i < JOBS; ++i) {
  copier.ToDevice(d_$, $ + i * n, n * sizeof(T));
  kernel<<<grid, block>>>(`d_$`, d_out);
  copier.ToHost(out + i * m, d_out, m * sizeof(T));
}
)";

constexpr const char* kMapped = R"(cudaHostGetDevicePointer(&d_$, $, 0);
cudaHostGetDevicePointer(&d_out, out, 0);
for (int i = 0; i < JOBS; ++i) {
  kernel<<<grid, block>>>(`d_$ + i * n`, d_out + i * m);
}
)";

constexpr const char* kManaged = R"(for (int i = 0; i < JOBS; ++i) {
  cudaStream_t s = streams[i % WIDTH];
  Prefetch($ + i * n, n, gpu, s);  // cudaMemPrefetchAsync
  Prefetch(out + i * m, m, gpu, s);
  kernel<<<grid, block, 0, s>>>(`$ + i * n`, out + i * m);
  Prefetch(out + i * m, m, cudaCpuDeviceId, s);
}
)";

constexpr const char* kStreams = R"(for (int i = 0; i < JOBS; ++i) {
  cudaStream_t s = streams[i % WIDTH];
  cudaMemcpyAsync(d_$ + i * n, $ + i * n, n * sizeof(T), cudaMemcpyHostToDevice, s);
  kernel<<<grid, block, 0, s>>>(`d_$ + i * n`, d_out + i * m);
  cudaMemcpyAsync(out + i * m, d_out + i * m, m * sizeof(T), cudaMemcpyDeviceToHost, s);
}
)";

constexpr const char* kByPhase = R"(for (int i = 0; i < JOBS; ++i) {
  cudaStream_t s = streams[i % WIDTH];
  cudaMemcpyAsync(d_$ + i * n, $ + i * n, n * sizeof(T), cudaMemcpyHostToDevice, s);
}
for (int i = 0; i < JOBS; ++i) {
  kernel<<<grid, block, 0, streams[i % WIDTH]>>>(`d_$ + i * n`, d_out + i * m);
}
for (int i = 0; i < JOBS; ++i) {
  cudaStream_t s = streams[i % WIDTH];
  cudaMemcpyAsync(out + i * m, d_out + i * m, m * sizeof(T), cudaMemcpyDeviceToHost, s);
}
)";

constexpr const char* kLanes = R"(for (int i = 0; i < JOBS; ++i) {
  int k = i % WIDTH;  // its slot in the ring
  if (k != i) cudaStreamWaitEvent(sender, computed[k]);
  cudaMemcpyAsync(d_$ + k * n, $ + i * n, n * sizeof(T), cudaMemcpyHostToDevice, sender);
  cudaEventRecord(sent[k], sender);
  cudaStreamWaitEvent(worker, sent[k]);
  if (k != i) cudaStreamWaitEvent(worker, received[k]);
  kernel<<<grid, block, 0, worker>>>(`d_$ + k * n`, d_out + k * m);
  cudaEventRecord(computed[k], worker);
  cudaStreamWaitEvent(receiver, computed[k]);
  cudaMemcpyAsync(out + i * m, d_out + k * m, m * sizeof(T), cudaMemcpyDeviceToHost, receiver);
  cudaEventRecord(received[k], receiver);
}
)";

constexpr const char* kGraph = R"(static cudaGraphExec_t replay;
if (replay == nullptr) {
  cudaStreamBeginCapture(sender, cudaStreamCaptureModeGlobal);
  LANEScudaStreamWaitEvent(sender, received[(JOBS - 1) % WIDTH]);
  cudaGraph_t graph;
  cudaStreamEndCapture(sender, &graph);
  cudaGraphInstantiateWithFlags(&replay, graph, 0);
}
cudaGraphLaunch(replay, sender);
)";

std::string TemplateOf(v1::Strategy strategy) {
  switch (strategy) {
    case v1::STRATEGY_PAGEABLE:
    case v1::STRATEGY_PINNED:
      return kSerial;
    case v1::STRATEGY_STAGED:
      return kStaged;
    case v1::STRATEGY_MAPPED:
      return kMapped;
    case v1::STRATEGY_MANAGED:
      return kManaged;
    case v1::STRATEGY_STREAMS:
      return kStreams;
    case v1::STRATEGY_STREAMS_BY_PHASE:
      return kByPhase;
    case v1::STRATEGY_DEFAULT_STREAM:
      return absl::StrReplaceAll(kStreams, {{"DeviceToHost, s);", "DeviceToHost);"}});
    case v1::STRATEGY_LANES:
      return kLanes;
    case v1::STRATEGY_GRAPH:
      return absl::StrReplaceAll(kGraph,
                                 {{"LANES", absl::StrReplaceAll(kLanes, {{"\n", "\n  "}})}});
    default:
      return "";
  }
}

// For one job, a loop over the jobs would only be in the reader's way.
std::string WithoutLoop(std::string code) {
  constexpr std::string_view kLoop = "for (int i = 0; i < JOBS; ++i) {\n  ";
  code = absl::StrReplaceAll(code, {{std::string(kLoop), ""}, {"\n  ", "\n"}, {"\n}", ""}});
  return absl::StrReplaceAll(code, {{" + i * n", ""}, {" + i * m", ""}});
}

}  // namespace

std::vector<std::string> InputNames(v1::Workload workload) {
  if (workload == v1::WORKLOAD_POLAR) return {"r1", "angle1", "r2", "angle2"};
  if (workload == v1::WORKLOAD_HEAT || workload == v1::WORKLOAD_SYNTHETIC) return {"in"};
  return {"a", "b"};
}

std::string ForEachInput(std::string_view code, v1::Workload workload) {
  const auto repeated = [&](const std::string& text, const char* separator) {
    return absl::StrJoin(InputNames(workload), separator, [&](std::string* to, const auto& name) {
      *to += absl::StrReplaceAll(text, {{"$", name}});
    });
  };
  std::vector<std::string> lines = absl::StrSplit(std::string(code), '\n');
  for (std::string& line : lines) {
    const std::vector<std::string> parts = absl::StrSplit(line, '`');
    if (parts.size() == 3) {
      line = parts[0] + repeated(parts[1], ", ") + parts[2];
    } else if (line.find('$') != std::string::npos) {
      line = repeated(line, "\n");
    }
  }
  return absl::StrJoin(lines, "\n");
}

std::string StrategyCode(const v1::Measurement& m, std::string_view jobs, std::string_view width) {
  std::string code = TemplateOf(m.strategy());
  if (code.empty()) return "";
  if (jobs == "1" && !m.has_streams()) code = WithoutLoop(code);
  code = absl::StrReplaceAll(code, {{"JOBS", std::string(jobs)}, {"WIDTH", std::string(width)}});
  return ForEachInput(code, m.workload()) + "cudaDeviceSynchronize();\n";
}

std::string CodeSketchOf(const v1::Measurement& m, bool pin_first) {
  const std::string jobs = std::to_string(m.jobs());
  std::string sketch = m.jobs() > 1 ? "// n and m: one chunk's elements in and out\n"
                                    : "// n and m: the elements in and out\n";
  if (pin_first && m.strategy() != v1::STRATEGY_PAGEABLE && m.strategy() != v1::STRATEGY_STAGED) {
    sketch += absl::StrReplaceAll(ForEachInput(kPinning, m.workload()),
                                  {{"JOBS * ", m.jobs() > 1 ? jobs + " * " : ""}});
  }
  sketch += StrategyCode(m, jobs, std::to_string(m.streams()));
  // A job that `advise` describes may move nothing one way.
  const bool sends = m.elements() > 0;
  const bool receives = m.bytes() > m.elements() * ElementBytes(m.dtype());
  std::vector<std::string> lines = absl::StrSplit(sketch, '\n');
  std::erase_if(lines, [&](const std::string& line) {
    const auto has = [&](const char* text) { return absl::StrContains(line, text); };
    return (!sends && (has("n * sizeof") || has("&d_in"))) ||
           (!receives && (has("m * sizeof") || has("&d_out")));
  });
  return absl::StrJoin(lines, "\n");
}

}  // namespace gpuferry
