#include "preload/recorder/events.h"

namespace gpuferry::recorder {
namespace {

using std::to_string;

// A name is ASCII in practice, and whatever would need escaping is not worth keeping.
std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 1000;
  std::string quoted = "\"";
  for (const char c : text.substr(0, kLongest))
    quoted += c < ' ' || c > '~' || c == '"' || c == '\\' ? '?' : c;
  return quoted + '"';
}

std::string Microseconds(uint64_t nanoseconds) {
  return to_string(nanoseconds / 1000) + "." + to_string(1000 + nanoseconds % 1000).substr(1);
}

template <typename Record>
std::string Span(std::string_view category, std::string_view name, const Record& record,
                 int process, const std::string& thread, const std::string& arguments) {
  if (record.start == 0 || record.end < record.start) return "";
  return R"({"ph":"X","cat":)" + Quote(category) + R"(,"name":)" + Quote(name) + R"(,"pid":)" +
         to_string(process) + R"(,"tid":)" + thread + R"(,"ts":)" + Microseconds(record.start) +
         R"(,"dur":)" + Microseconds(record.end - record.start) + R"(,"args":{"process":)" +
         to_string(process) + arguments + "}}\n";
}

template <typename Record>
std::string GpuSpan(std::string_view category, std::string_view name, const Record& record,
                    int process, uint32_t correlation, const std::string& arguments = "") {
  return Span(category, name, record, process, to_string(record.stream),
              R"(,"device":)" + to_string(record.device) + R"(,"stream":)" +
                  to_string(record.stream) + R"(,"correlation":)" + to_string(correlation) +
                  arguments);
}

std::string MemoryName(uint8_t kind) {
  if (kind == cupti::kPageable) return "Pageable";
  if (kind == cupti::kManaged) return "Managed";
  return kind == cupti::kPinned ? "Pinned" : "Unknown";
}

std::string CopyName(const cupti::CopyRecord& copy) {
  if (copy.copy_kind == cupti::kHostToDevice || copy.copy_kind == cupti::kHostToArray)
    return "Memcpy HtoD (" + MemoryName(copy.source_kind) + " -> Device)";
  if (copy.copy_kind == cupti::kDeviceToHost || copy.copy_kind == cupti::kArrayToHost)
    return "Memcpy DtoH (Device -> " + MemoryName(copy.destination_kind) + ")";
  return "Memcpy DtoD (Device -> Device)";
}

std::string CopyEvent(const cupti::Functions& cupti, const cupti::CopyRecord& copy, int process) {
  std::string arguments = R"(,"bytes":)" + to_string(copy.bytes);
  if (const auto& batch = reinterpret_cast<const cupti::BatchRecord&>(copy);
      cupti.version >= cupti::kVersionWithBatches && batch.copies > 1)
    arguments += R"(,"copies":)" + to_string(batch.copies);
  return GpuSpan("gpu_memcpy", CopyName(copy), copy, process,
                 copy.runtime_correlation != 0 ? copy.runtime_correlation : copy.correlation,
                 arguments);
}

std::string CallEvent(const cupti::Functions& cupti, const cupti::CallRecord& call, int process) {
  const bool driver = call.kind == cupti::kDriverCall;
  const char* name = nullptr;
  cupti.get_callback_name(driver ? cupti::kDriverDomain : cupti::kRuntimeDomain, call.callback,
                          &name);
  return Span(driver ? "cuda_driver" : "cuda_runtime", name == nullptr ? "" : name, call, process,
              to_string(call.thread), R"(,"correlation":)" + to_string(call.correlation));
}

}  // namespace

uint64_t StartOf(const cupti::Kind& record) {
  switch (record) {
    case cupti::kMemcpy:
    case cupti::kMemset:
    case cupti::kPeerCopy:
      return reinterpret_cast<const cupti::CopyRecord&>(record).start;
    case cupti::kConcurrentKernel:
      return reinterpret_cast<const cupti::KernelRecord&>(record).start;
    case cupti::kGraph:
      return reinterpret_cast<const cupti::GraphRecord&>(record).start;
    case cupti::kDriverCall:
    case cupti::kRuntimeCall:
      return reinterpret_cast<const cupti::CallRecord&>(record).start;
  }
  return 0;
}

std::string EventOf(const cupti::Functions& cupti, const cupti::Kind& record, int process) {
  const auto& copy = reinterpret_cast<const cupti::CopyRecord&>(record);
  const auto& kernel = reinterpret_cast<const cupti::KernelRecord&>(record);
  const auto& peer = reinterpret_cast<const cupti::PeerCopyRecord&>(record);
  const auto& graph = reinterpret_cast<const cupti::GraphRecord&>(record);
  switch (record) {
    case cupti::kMemcpy:
      return CopyEvent(cupti, copy, process);
    case cupti::kPeerCopy:
      return GpuSpan("gpu_memcpy", "Memcpy PtoP (Device -> Device)", peer, process,
                     peer.correlation, R"(,"bytes":)" + to_string(peer.bytes));
    case cupti::kGraph:
      return GpuSpan("kernel", "CUDA graph", graph, process, graph.correlation);
    case cupti::kMemset:
      return GpuSpan("gpu_memset", "Memset (Device)", copy, process, copy.correlation);
    case cupti::kConcurrentKernel:
      return GpuSpan("kernel", kernel.name == nullptr ? "" : kernel.name, kernel, process,
                     kernel.correlation);
    case cupti::kDriverCall:
    case cupti::kRuntimeCall:
      return CallEvent(cupti, reinterpret_cast<const cupti::CallRecord&>(record), process);
  }
  return "";
}

std::string NoteOf(std::string_view category, std::string_view text, int process,
                   std::optional<size_t> device) {
  return R"({"ph":"M","cat":)" + Quote(category) + R"(,"name":)" + Quote(text) + R"(,"pid":)" +
         to_string(process) + (device ? R"(,"args":{"device":)" + to_string(*device) + "}" : "") +
         "}\n";
}

}  // namespace gpuferry::recorder
