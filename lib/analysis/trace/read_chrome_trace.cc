// Reads a Chrome trace, as PyTorch's profiler has written it since 2021, and as our recorder does.

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "lib/analysis/trace/read_trace.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "preload/recorder/protocol.h"

namespace gpuferry::trace {
namespace {

constexpr size_t kMostNotes = 16;

// One event's fields as text, since each may be a number or a string.
struct ChromeEvent {
  // Keeps the strings' memory for the next event.
  void Clear() {
    for (std::string* field : {&phase, &category, &name, &pid, &tid, &time, &duration, &process,
                               &device, &stream, &correlation, &bytes, &call_stack})
      field->clear();
  }

  std::string phase, category, name, pid, tid, time, duration;
  // From "args".
  std::string process, device, stream, correlation, bytes, call_stack;
};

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
         !Has(frame, "/torch/") && !Has(frame, "-packages/");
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
    work.pageable = Has(event.name, "Pageable");
  }
  trace.Add(work);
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

void AddNote(const ChromeEvent& event, Trace& trace) {
  if (event.category == recorder::kRecorderCategory) trace.profiler = Profiler::kRecorder;
  if (event.category == recorder::kFrameworkCategory && trace.frameworks.size() < kMostNotes)
    trace.frameworks.insert(event.name);
  if (event.category == recorder::kProblemCategory && trace.problems.size() < kMostNotes)
    trace.problems.insert(CleanUtf8(event.name.substr(0, 500)));
}

void AddEvent(const ChromeEvent& event, Trace& trace) {
  if (event.phase == "M") AddNote(event, trace);
  if (event.phase != "X") return;
  const std::optional<Nanos> start = NanosOf(event.time);
  const std::optional<Nanos> duration = NanosOf(event.duration);
  const std::optional<WorkKind> kind = WorkKindOf(event);
  if (!start || !duration) {
    trace.unusable += kind ? 1 : 0;
  } else if (kind) {
    AddWork(event, *kind, {.start = *start, .end = *start + *duration}, trace);
  } else {
    AddHostEvent(event, *start, *start + *duration, trace);
  }
}

constexpr int kDeepest = 64;
// The parser holds a string whole.
constexpr uint64_t kLongestValue = 64 * kMiB;

// RapidJSON's input stream, over text that comes in pieces.
class TextStream {
 public:
  using Ch = char;

  explicit TextStream(const std::function<std::string()>& source) : source_(source) { Refill(); }

  char Peek() const { return *next_; }
  char Take() {
    const char taken = *next_;
    if (++next_ == end_) Refill();
    return taken;
  }
  size_t Tell() const { return passed_ + (next_ - buffer_.data()); }
  // Only for parsing in place.
  char* PutBegin() { return nullptr; }
  void Put(char /*unused*/) {}
  size_t PutEnd(char* /*unused*/) { return 0; }

  void NoteValue() { since_value_ = 0; }
  bool ended() const { return ended_; }
  bool overlong() const { return since_value_ > kLongestValue; }

 private:
  void Refill() {
    passed_ += buffer_.size();
    buffer_ = ended_ || overlong() ? "" : source_();
    since_value_ += buffer_.size();
    ended_ = buffer_.empty();
    // At the end, the parser sees the string's terminator for ever.
    next_ = buffer_.c_str();
    end_ = next_ + std::max<size_t>(buffer_.size(), 1);
  }

  const std::function<std::string()>& source_;
  std::string buffer_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  size_t passed_ = 0;
  uint64_t since_value_ = 0;
  bool ended_ = false;
};

// Finds the events in {"traceEvents": [...]}, or in a bare list.
class EventHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, EventHandler> {
 public:
  EventHandler(TextStream& stream, Trace& trace) : stream_(stream), trace_(trace) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON dispatches statically.
  bool Default() {
    field_ = nullptr;
    stream_.NoteValue();
    return true;
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (field_ != nullptr) field_->assign(text, size);
    return Default();
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view key(text, size);
    if (depth_ == 1) key_is_events_ = key == "traceEvents";
    if (list_depth_ == 0) return true;
    if (depth_ == list_depth_ + 1) {
      in_arguments_ = key == "args";
      field_ = FieldOf(key);
    } else if (depth_ == list_depth_ + 2 && in_arguments_) {
      field_ = ArgumentOf(key);
    }
    return true;
  }
  bool StartObject() { return Enter(); }
  bool EndObject(rapidjson::SizeType /*members*/) {
    if (--depth_ != list_depth_ || list_depth_ == 0) return true;
    AddEvent(event_, trace_);
    event_.Clear();
    return true;
  }
  bool StartArray() {
    if (depth_ == 0 || (depth_ == 1 && list_depth_ == 0 && key_is_events_)) {
      list_depth_ = depth_ + 1;
      found_list_ = true;
    }
    return Enter();
  }
  bool EndArray(rapidjson::SizeType /*elements*/) {
    if (depth_-- == list_depth_) list_depth_ = 0;
    return true;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  const absl::Status& status() const { return status_; }
  bool found_list() const { return found_list_; }

 private:
  bool Enter() {
    if (++depth_ > kDeepest) status_ = BadInput("it is nested beyond the limit of {}", kDeepest);
    return Default() && status_.ok();
  }

  std::string* FieldOf(std::string_view key) {
    if (key == "ph") return &event_.phase;
    if (key == "cat") return &event_.category;
    if (key == "name") return &event_.name;
    if (key == "pid") return &event_.pid;
    if (key == "tid") return &event_.tid;
    if (key == "ts") return &event_.time;
    return key == "dur" ? &event_.duration : nullptr;
  }

  std::string* ArgumentOf(std::string_view key) {
    if (key == "process") return &event_.process;
    if (key == "device") return &event_.device;
    if (key == "stream") return &event_.stream;
    if (key == "correlation") return &event_.correlation;
    if (key == "bytes") return &event_.bytes;
    return key == "Call stack" ? &event_.call_stack : nullptr;
  }

  TextStream& stream_;
  Trace& trace_;
  ChromeEvent event_;
  // Where the next value goes, if it is wanted.
  std::string* field_ = nullptr;
  int depth_ = 0;
  // The depth inside the list of events; 0 outside it.
  int list_depth_ = 0;
  bool key_is_events_ = false;
  bool in_arguments_ = false;
  bool found_list_ = false;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Trace> ReadChromeTrace(const std::function<std::string()>& next) {
  Trace trace;
  TextStream stream(next);
  EventHandler handler(stream, trace);
  const rapidjson::ParseResult parsed =
      rapidjson::Reader()
          .Parse<rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseTrailingCommasFlag |
                 rapidjson::kParseNanAndInfFlag>(stream, handler);
  RETURN_IF_ERROR(handler.status());
  if (stream.overlong())
    return BadInput("it has a value beyond the limit of {}", FormatBytes(kLongestValue));
  if (parsed.IsError() && stream.ended() && handler.found_list())
    return BadInput("it is cut short, after {} bytes of JSON", FormatCount(stream.Tell()));
  if (!handler.found_list())
    return BadInput("it is neither a PyTorch profiler trace nor an Nsight Systems SQLite export");
  if (parsed.IsError()) {
    return BadInput("its JSON is broken at byte {}: {}", FormatCount(parsed.Offset()),
                    rapidjson::GetParseError_En(parsed.Code()));
  }
  return trace;
}

}  // namespace gpuferry::trace
