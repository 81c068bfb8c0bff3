// Parses a Chrome trace of any size, an event at a time.

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "lib/analysis/trace/chrome_events.h"
#include "lib/analysis/trace/raw_names.h"
#include "lib/analysis/trace/read_trace.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::trace {
namespace {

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

  // Before a name's value.
  void MendName() {
    constexpr std::ptrdiff_t kLongestMended = 4096;
    if (!ended_ && end_ - next_ < kLongestMended) {
      const std::string more = source_();
      const auto used = static_cast<size_t>(next_ - buffer_.data());
      buffer_ = buffer_.substr(used) + more;
      passed_ += used;
      next_ = buffer_.data();
      end_ = next_ + buffer_.size();
    }
    if (!ended_) MendRawName({next_, static_cast<size_t>(std::min(end_ - next_, kLongestMended))});
  }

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
    next_ = buffer_.data();
    end_ = next_ + std::max<size_t>(buffer_.size(), 1);
  }

  const std::function<std::string()>& source_;
  std::string buffer_;
  char* next_ = nullptr;
  const char* end_ = nullptr;
  size_t passed_ = 0;
  uint64_t since_value_ = 0;
  bool ended_ = false;
};

// Finds the events in {"traceEvents": [...]}, or in a bare list.
class EventHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, EventHandler> {
 public:
  EventHandler(TextStream& stream, Trace& trace) : stream_(stream), events_(trace) {}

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
      if (field_ == &event_.name) stream_.MendName();
    } else if (depth_ == list_depth_ + 2 && in_arguments_) {
      field_ = ArgumentOf(key);
    }
    return true;
  }
  bool StartObject() { return Enter(); }
  bool EndObject(rapidjson::SizeType /*members*/) {
    if (--depth_ != list_depth_ || list_depth_ == 0) return true;
    events_.Add(event_);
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
    if (key == "correlation" || key == "correlation_id") return &event_.correlation;
    if (key == "bytes") return &event_.bytes;
    if (key == "copies") return &event_.copies;
    if (key == "memcpy_details" || key == "name") return &event_.details;
    return key == "Call stack" ? &event_.call_stack : nullptr;
  }

  TextStream& stream_;
  ChromeEvents events_;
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
    return BadInput("it is neither a trace of PyTorch or JAX nor an Nsight Systems SQLite export");
  if (parsed.IsError()) {
    return BadInput("its JSON is broken at byte {}: {}", FormatCount(parsed.Offset()),
                    rapidjson::GetParseError_En(parsed.Code()));
  }
  return trace;
}

}  // namespace gpuferry::trace
