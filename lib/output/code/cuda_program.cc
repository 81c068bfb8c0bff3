#include "lib/output/code/cuda_program.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <set>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/shapes.h"
#include "lib/model/strategy_code.h"
#include "lib/output/code/workload_code.h"

namespace gpuferry::output {
namespace {

constexpr std::string_view kProgram = R"(#include <cuda_runtime.h>
@includes
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

using T = @type;
constexpr int kChunks = @chunks;
@width
// One chunk's elements in each input, and in the output.
@sizes
@workload
// On the host@and_gpu.
T `*$`, *out;
@state
void Run() {
  @run
}

void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  std::exit(2);
}

T* Allocate(size_t count) {
  T* data = nullptr;
  @allocate
  return data;
}

int main() {
  $ = Allocate(kChunks * n + 1);
  out = Allocate(kChunks * m + 1);
@set_up
  for (size_t i = 0; i < kChunks * n; ++i) {
    $[i] = 1 + std::rand() % 4;
  }
  std::memset(out, 0x80, kChunks * m * sizeof(T));
  Run();
  Check(cudaGetLastError());
  for (int i = 0; i < kChunks; ++i) {
    if (IsRight(`$ + i * n`, out + i * m)) continue;
    std::fprintf(stderr, "chunk %d is wrong\n", i);
    return 1;
  }

  std::vector<double> times;
  for (double total = 0; times.size() < 3 || total < 1000; total += times.back()) {
@reset    const auto start = std::chrono::steady_clock::now();
    Run();
    const auto taken = std::chrono::steady_clock::now() - start;
    Check(cudaGetLastError());
    times.push_back(std::chrono::duration<double, std::milli>(taken).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%.4f ms, the median of %zu runs. @checked\n", times[times.size() / 2],
              times.size());
}
)";

constexpr std::string_view kShares = R"(constexpr size_t Share(size_t all) {{
  // Unless it divides evenly, the array is padded, so that the chunks are equal and aligned.
  return all % kChunks == 0 ? all / kChunks : (all / kChunks / 32 + 1) * 32;
}}
constexpr size_t n = Share({}), m = Share({});
)";

constexpr std::string_view kPrefetch = R"(
constexpr int gpu = 0;
void Prefetch(T* data, size_t count, int to, cudaStream_t stream) {
#if CUDART_VERSION >= 13000
  const auto side = to == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  cudaMemPrefetchAsync(data, count * sizeof(T), cudaMemLocation{side, gpu}, 0, stream);
#else
  cudaMemPrefetchAsync(data, count * sizeof(T), to, stream);
#endif
}
)";

constexpr std::string_view kRingSetUp =
    R"(  for (cudaStream_t* stream : {&sender, &worker, &receiver}) Check(cudaStreamCreate(stream));
  for (cudaEvent_t* events : {sent, computed, received}) {
    for (int k = 0; k < kSlots; ++k)
      Check(cudaEventCreateWithFlags(&events[k], cudaEventDisableTiming));
  }
)";

using Parts = std::map<std::string, std::string>;

bool HasCode(const v1::Measurement& m) {
  // A step that advise plays, such as one into fresh pages, has no kernel.
  return IsMeasured(m) && m.tuning() != v1::TUNING_TRIAL && !m.has_allocation() &&
         !StrategyCode(m, "", "").empty();
}

// Null if the run advises nothing.
const v1::Measurement* AdvisedIn(const v1::Run& run, uint32_t gpu) {
  for (const v1::Finding& finding : run.findings()) {
    if (finding.gpu() != gpu || (finding.code() != kCodeFinding && finding.code() != "advice"))
      continue;
    const auto named = std::ranges::find_if(run.measurements(), [&](const v1::Measurement& m) {
      return m.gpu() == gpu && IsNamedBy(m, finding);
    });
    return named == run.measurements().end() ? nullptr : &*named;
  }
  return nullptr;
}

absl::StatusOr<const v1::Measurement*> Choose(const v1::Run& run, uint32_t gpu,
                                              std::optional<v1::Strategy> strategy) {
  const v1::Measurement* advised = AdvisedIn(run, gpu);
  if (!strategy && advised != nullptr && HasCode(*advised)) return advised;
  const v1::Measurement* problem = advised;
  const v1::Measurement* fastest = nullptr;
  std::set<std::string> names;
  for (const v1::Measurement& m : run.measurements()) {
    if (m.gpu() != gpu || !HasCode(m)) continue;
    if (problem == nullptr) problem = &m;
    if (m.bytes() != problem->bytes() || m.shape() != problem->shape() ||
        m.kernel_seconds() != problem->kernel_seconds())
      continue;
    names.insert(NameOf(m.strategy()));
    if (strategy.value_or(m.strategy()) != m.strategy()) continue;
    if (fastest == nullptr || m.median_seconds() < fastest->median_seconds()) fastest = &m;
  }
  if (names.empty())
    return BadInput("on GPU {}, this run has measured no strategy that has a program", gpu);
  const std::string hint = "--strategy takes " + ListInWords({names.begin(), names.end()}, "or");
  if (!strategy && advised != nullptr)
    return WithHint(BadInput("the advised way has only the sketch that the run shows"), hint);
  if (fastest != nullptr) return fastest;
  return WithHint(BadInput("this run has no program for {}", NameOf(*strategy)), hint);
}

std::string Heading(const v1::Run& run, const v1::Measurement& m) {
  const auto& devices = run.environment().devices();
  const auto device = std::ranges::find(devices, m.gpu(), &v1::Device::index);
  const std::string figure =
      run.simulated()
          ? "The run was SIMULATED, so its time says nothing about real hardware."
          : fmt::format("gpuferry measured {} on {}, with memory and threads on its NUMA node.",
                        FormatSeconds(m.median_seconds()),
                        device == devices.end() ? "its GPU" : Printable(device->name()));
  return fmt::format(
      "// Written by gpuferry from run {}: {} {}, {}.\n// {}\n//\n"
      "//   nvcc -O2 -std=c++17 -arch=native program.cu -o program{}\n",
      Printable(run.id()), NameOf(m.dtype()), NameOf(m.workload()), SettingOf(m), figure,
      m.strategy() != v1::STRATEGY_STAGED ? ""
                                          : " -I DIR/include/gpuferry/staged\n//     -L DIR/lib "
                                            "-lgpuferry_staged -Xlinker -rpath=DIR/lib\n"
                                            "//\n// DIR is gpuferry's unpacked tarball.");
}

absl::Status AddWorkload(const v1::Run& run, const v1::Measurement& m, Parts& parts) {
  static const std::map<v1::Dtype, std::string> kTypes = {{v1::DTYPE_FLOAT32, "float"},
                                                          {v1::DTYPE_FLOAT64, "double"},
                                                          {v1::DTYPE_INT32, "int32_t"},
                                                          {v1::DTYPE_INT64, "int64_t"}};
  const uint64_t inputs = SaturatingMultiply(m.elements(), InputNames(m.workload()).size());
  const uint64_t all = m.bytes() / ElementBytes(m.dtype());
  if (!kTypes.contains(m.dtype()) || WorkloadCode(m.workload()).empty() || all < inputs ||
      m.jobs() == 0 || (m.workload() == v1::WORKLOAD_SYNTHETIC && !m.has_kernel_rounds())) {
    return WithHint(BadInput("this run does not describe its kernel"), "run it again");
  }
  Shape shape;
  parts["@sizes"] = fmt::format(kShares, m.elements(), all - inputs);
  if (m.workload() == v1::WORKLOAD_MATMUL || m.workload() == v1::WORKLOAD_HEAT) {
    ASSIGN_OR_RETURN(shape, ParseShape(m.shape()));
    parts["@sizes"] = fmt::format("constexpr size_t n = {}, m = {};\n", shape.elements(),
                                  (all - inputs) / m.jobs());
  }
  parts["@checked"] = all > inputs ? "The result is right." : "It has no output to check.";
  parts["@type"] = kTypes.at(m.dtype());
  parts["@chunks"] = std::to_string(m.jobs());
  parts["@workload"] =
      absl::StrReplaceAll(std::string(WorkloadCode(m.workload())),
                          {{"FORMULA", std::string(FormulaOf(m.workload()))},
                           {"ROWS", std::to_string(shape.rows)},
                           {"COLUMNS", std::to_string(shape.columns)},
                           {"ROUNDS", std::to_string(m.kernel_rounds())},
                           {"READS", std::to_string(std::max(run.spec().advise().reads(), 1U))}});
  return absl::OkStatus();
}

void AddMemory(const v1::Measurement& m, Parts& parts) {
  const v1::Strategy strategy = m.strategy();
  parts["@allocate"] = "Check(cudaMallocHost(&data, count * sizeof(T)));  // pinned";
  if (strategy == v1::STRATEGY_PAGEABLE || strategy == v1::STRATEGY_STAGED ||
      m.memory() == v1::MEMORY_PAGEABLE)
    parts["@allocate"] = "data = new T[count];  // pageable";
  if (strategy == v1::STRATEGY_STAGED) parts["@includes"] = "#include <staged_copier.h>\n";
  if (strategy == v1::STRATEGY_MANAGED) {
    parts["@allocate"] = "Check(cudaMallocManaged(&data, count * sizeof(T)));";
    parts["@state"] += kPrefetch;
    parts["@reset"] =
        "    Prefetch($, kChunks * n, cudaCpuDeviceId, nullptr);\n"
        "    cudaDeviceSynchronize();\n";
    return;
  }
  parts["@and_gpu"] = ", and as the GPU sees them";
  parts["@state"] = "T `*d_$`, *d_out;\n" + parts["@state"];
  if (strategy == v1::STRATEGY_MAPPED) return;
  parts["@set_up"] +=
      "  Check(cudaMalloc(&d_$, kChunks * n * sizeof(T)));\n"
      "  Check(cudaMalloc(&d_out, kChunks * m * sizeof(T)));\n";
}

void AddStreams(const v1::Measurement& m, Parts& parts) {
  const std::string width = UsesRing(m) ? "kSlots" : "kStreams";
  parts["@run"] = absl::StrReplaceAll(Trim(StrategyCode(m, "kChunks", width)), {{"\n", "\n  "}});
  if (!m.has_streams()) return;
  parts["@width"] = fmt::format("constexpr int {} = {};\n", width, m.streams());
  parts["@state"] = UsesRing(m) ? "cudaStream_t sender, worker, receiver;\n"
                                  "cudaEvent_t sent[kSlots], computed[kSlots], received[kSlots];\n"
                                : "cudaStream_t streams[kStreams];\n";
  parts["@set_up"] =
      UsesRing(m) ? kRingSetUp
                  : "  for (cudaStream_t& stream : streams) Check(cudaStreamCreate(&stream));\n";
}

}  // namespace

absl::StatusOr<std::string> CudaProgramOf(const v1::Run& run, std::optional<uint32_t> gpu,
                                          std::optional<v1::Strategy> strategy) {
  if (!run.spec().has_overlap() && !run.spec().has_advise()) {
    return WithHint(BadInput("only overlap and advise have code, and {} is a run of {}",
                             Quoted(run.id()), NameOf(ExperimentOf(run.spec()))),
                    "give another run's id, from 'gpuferry runs list'");
  }
  const uint32_t first = run.measurements().empty() ? 0 : run.measurements(0).gpu();
  ASSIGN_OR_RETURN(const v1::Measurement* m, Choose(run, gpu.value_or(first), strategy));
  Parts parts;
  for (const char* name : {"@includes", "@width", "@and_gpu", "@state", "@set_up", "@reset"})
    parts[name] = "";
  RETURN_IF_ERROR(AddWorkload(run, *m, parts));
  AddStreams(*m, parts);
  AddMemory(*m, parts);
  return Heading(run, *m) +
         ForEachInput(absl::StrReplaceAll(std::string(kProgram), parts), m->workload());
}

}  // namespace gpuferry::output
