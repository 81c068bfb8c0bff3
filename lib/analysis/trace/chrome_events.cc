#include "lib/analysis/trace/chrome_events.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "lib/base/text.h"
#include "preload/recorder/protocol.h"

namespace gpuferry::trace {
namespace {

constexpr size_t kMostNotes = 16;

bool Has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

// A double would lose the nanoseconds of a time since 1970, so the two parts are read apart.
std::optional<Nanos> NanosOf(const std::string& microseconds) {
  constexpr Nanos kLatest = 4'000'000'000'000'000;
  const char* end = microseconds.data() + microseconds.size();
  uint64_t whole = 0;
  const auto [point, error] = std::from_chars(microseconds.data(), end, whole);
  if (error == std::errc() && whole < kLatest &&
      (point == end || (*point == '.' && std::all_of(point + 1, end, absl::ascii_isdigit)))) {
    auto time = static_cast<Nanos>(whole);
    for (int place = 1; place <= 3; ++place)
      time = time * 10 + (place < end - point ? point[place] - '0' : 0);
    return time;
  }
  double value = 0;
  if (!absl::SimpleAtod(microseconds, &value) || !(std::abs(value) < static_cast<double>(kLatest)))
    return std::nullopt;
  return std::llround(value * kMicrosecond);
}

// 0 if it is absent.
uint32_t IdOf(std::string_view text) {
  uint64_t id = 0;
  std::from_chars(text.data(), text.data() + text.size(), id);
  return static_cast<uint32_t>(id);
}

uint32_t ThreadOf(const ChromeEvent& event) {
  const std::hash<std::string> hash;
  return static_cast<uint32_t>(hash(event.pid) * 31 + hash(event.tid));
}

// A frame is "path(line): function". Newer profilers leave out the path up to site-packages.
bool IsUsersFrame(std::string_view frame) {
  return Has(frame, ".py(") && !frame.starts_with("torch/") && !frame.starts_with("<") &&
         !Has(frame, "/torch/") && !Has(frame, "-packages");
}

void AddWork(const ChromeEvent& event, WorkKind kind, GpuWork work, Trace& trace) {
  work.kind = kind;
  work.process = IdOf(event.process);
  work.correlation = IdOf(event.correlation);
  work.device = IdOf(event.device.empty() ? event.pid : event.device);
  work.stream = IdOf(event.stream.empty() ? event.tid : event.stream);
  if (kind == WorkKind::kKernel) work.name = trace.names.NumberOf(event.name);
  if (work.is_copy()) {
    // A trace that pandas has saved again has "4096.0".
    double bytes = 0;
    if (!absl::SimpleAtod(event.bytes, &bytes) || !(bytes >= 0 && bytes < 1e18)) {
      ++trace.unusable;
      return;
    }
    work.bytes = static_cast<uint64_t>(bytes);
    if (Has(event.name, "Pageable")) work.host = HostSide::kPageable;
    if (Has(event.name, "Managed")) work.host = HostSide::kManaged;
  }
  trace.Add(work, IdOf(event.copies));
}

std::optional<WorkKind> WorkKindOf(const ChromeEvent& event) {
  const std::string_view category = event.category;
  if (category == "kernel" || category == "Kernel") return WorkKind::kKernel;
  if (category == "gpu_memset" || category == "Memset") return WorkKind::kLocal;
  if (category != "gpu_memcpy" && category != "Memcpy") return std::nullopt;
  if (Has(event.name, "HtoD") || Has(event.name, "HtoA")) return WorkKind::kSend;
  return Has(event.name, "DtoH") || Has(event.name, "AtoH") ? WorkKind::kReceive : WorkKind::kLocal;
}

void AddHostEvent(const ChromeEvent& event, Nanos start, Nanos end, Trace& trace) {
  const std::string_view category = event.category;
  const auto add = [&](RangeKind kind, std::string_view name) {
    trace.Add(Range{.start = start, .end = end, .thread = ThreadOf(event), .kind = kind}, name);
  };
  if (category == "cpu_op" || category == "Operator") {
    add(RangeKind::kOperator, event.name);
    if (event.call_stack.empty()) return;
    // In 2021 a stack came with its operator, the innermost frame first.
    for (const absl::string_view frame : absl::StrSplit(event.call_stack, ';')) {
      if (IsUsersFrame({frame.data(), frame.size()}))
        return add(RangeKind::kSourceLine, {frame.data(), frame.size()});
    }
  } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
    trace.Add(CudaCall{start, end, IdOf(event.pid), IdOf(event.correlation), ThreadOf(event)},
              event.name);
  } else if (category == "python_function") {
    add(IsUsersFrame(event.name) ? RangeKind::kSourceLine : RangeKind::kLibraryCall, event.name);
  } else if (category == "user_annotation") {
    add(RangeKind::kAnnotation, event.name);
  }
}

void AddAcceleration(const ChromeEvent& event, Span span, Trace& trace) {
  trace.Add(Acceleration{.span = span,
                         .process = IdOf(event.pid),
                         .thread = ThreadOf(event),
                         .kind = Has(event.name, "HtoD") ? WorkKind::kSend : WorkKind::kReceive,
                         .memcpy = Has(event.name, "memcpy")});
}

// From "kind_src:pinned kind_dst:device size:4".
std::string_view DetailOf(std::string_view details, std::string_view key) {
  const size_t at = details.find(key);
  if (at == std::string::npos) return "";
  details.remove_prefix(at + key.size());
  return details.substr(0, details.find_first_of(" \n"));
}

}  // namespace

void ChromeEvents::Add(ChromeEvent& event) {
  if (event.phase == "M") AddNote(event);
  if (event.phase != "X") return;
  if (event.category.empty() && !jax_gpus_.empty()) TranslateFromJax(event);
  const std::optional<Nanos> start = NanosOf(event.time);
  const std::optional<Nanos> duration = NanosOf(event.duration);
  const std::optional<WorkKind> kind = WorkKindOf(event);
  if (!start || !duration) {
    trace_.unusable += kind ? 1 : 0;
  } else if (kind) {
    AddWork(event, *kind, {.start = *start, .end = *start + *duration}, trace_);
  } else if (event.category == recorder::kAcceleratorCategory) {
    AddAcceleration(event, {*start, *start + *duration}, trace_);
  } else {
    AddHostEvent(event, *start, *start + *duration, trace_);
  }
}

void ChromeEvents::AddNote(const ChromeEvent& event) {
  constexpr std::string_view kJaxGpu = "/device:GPU:";
  constexpr size_t kMostGpus = 4096;
  if (event.name == "process_name" && event.details.starts_with(kJaxGpu) &&
      jax_gpus_.size() < kMostGpus) {
    trace_.profiler = Profiler::kJax;
    jax_gpus_[event.pid] = event.details.substr(kJaxGpu.size());
  }
  if (event.category == recorder::kRecorderCategory) trace_.profiler = Profiler::kRecorder;
  if (event.category == recorder::kGpuCategory && trace_.gpu_uuids.size() < kMostGpus)
    trace_.gpu_uuids[{IdOf(event.pid), IdOf(event.device)}] = event.name.substr(0, 100);
  if (event.category == recorder::kFrameworkCategory && trace_.frameworks.size() < kMostNotes)
    trace_.frameworks.insert(event.name);
  if (event.category == recorder::kProblemCategory && trace_.problems.size() < kMostNotes)
    trace_.problems.insert(CleanUtf8(event.name.substr(0, 500)));
}

// A call has the name and the correlation of its work. A GPU's other events only sum up that work.
void ChromeEvents::TranslateFromJax(ChromeEvent& event) const {
  const auto gpu = jax_gpus_.find(event.pid);
  if (gpu == jax_gpus_.end()) {
    // It stages the data here, as it does after the query that the recorder sees.
    if (event.name == "H2D Dispatch") {
      event.category = "cuda_driver";
      event.name = "PointerGetAttribute";
      event.duration = "0";
      return;
    }
    // Python's calls start with a dollar.
    event.category = !event.correlation.empty()    ? "cuda_runtime"
                     : event.name.starts_with('$') ? "python_function"
                                                   : "cpu_op";
    if (!event.correlation.empty()) event.name = "Launch";
    return;
  }
  if (event.correlation.empty()) return;
  event.device = gpu->second;
  event.category = event.name.starts_with("Memcpy")   ? "gpu_memcpy"
                   : event.name.starts_with("Memset") ? "gpu_memset"
                                                      : "kernel";
  if (!event.name.starts_with("MemcpyH2D") && !event.name.starts_with("MemcpyD2H")) return;
  event.bytes = DetailOf(event.details, "size:");
  event.name = event.name.starts_with("MemcpyH2D") ? "HtoD" : "DtoH";
  if (Has(event.details, ":pageable")) event.name += " Pageable";
}

}  // namespace gpuferry::trace
