#include "lib/analysis/trace/read_trace.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "preload/recorder/protocol.h"

namespace gpuferry::trace {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGzipStart = "\x1F\x8B";
constexpr std::string_view kSqliteStart = "SQLite format 3";

// zlib passes a plain file through. `start` is what has been read of it already.
absl::StatusOr<Trace> ReadJson(gzFile file, std::string start) {
  if (start.starts_with("\xEF\xBB\xBF")) start.erase(0, 3);
  absl::StatusOr<Trace> trace = ReadChromeTrace([&] {
    if (!start.empty()) return std::exchange(start, "");
    std::string piece(256 * kKiB, '\0');
    piece.resize(std::max(gzread(file, piece.data(), static_cast<unsigned>(piece.size())), 0));
    return piece;
  });
  int error = Z_OK;
  gzerror(file, &error);
  if (error == Z_ERRNO) return AsBadInput(SystemError("it cannot be read"));
  if (error == Z_BUF_ERROR)
    return BadInput("it is cut short, after {} bytes of JSON", FormatCount(gztell(file)));
  if (error != Z_OK) return BadInput("its gzip data is damaged");
  return trace;
}

absl::StatusOr<Trace> ReadAnyFormat(const std::string& path, gzFile file) {
  std::string start(kSqliteStart.size(), '\0');
  const int size = gzread(file, start.data(), static_cast<unsigned>(start.size()));
  if (size == 0 && gzdirect(file) != 0) return BadInput("it is empty");
  start.resize(std::max(size, 0));
  if (start.starts_with("NVIDIA Tegra") || path.ends_with(".nsys-rep") ||
      path.ends_with(".qdrep")) {
    return WithHint(BadInput("it is a report of Nsight Systems, which only nsys can read"),
                    "run 'nsys export --type sqlite' on it, and diagnose the result");
  }
  if (start != kSqliteStart) return ReadJson(file, start);
  std::error_code error;
  if (gzdirect(file) == 0 || !fs::is_regular_file(path, error))
    return WithHint(BadInput("an SQLite export has to be a plain file"), "unpack it into one");
  return ReadNsightExport(path);
}

absl::Status CheckHasWork(const Trace& trace) {
  const auto was_queued = [](const GpuWork& work) { return work.host != HostSide::kFaulted; };
  if (std::ranges::any_of(trace.work, was_queued)) return absl::OkStatus();
  if (!trace.problems.empty()) return BadInput("{}", Printable(*trace.problems.begin()));
  if (trace.unusable > 0)
    return BadInput("none of its kernels and copies has a usable time and size");
  return BadInput("it has no GPU activity: no CUDA kernel and no copy");
}

absl::StatusOr<Trace> Checked(absl::StatusOr<Trace> trace, std::string_view context) {
  if (trace.ok()) trace->Finish();
  RETURN_IF_ERROR(WithHowToRecord(
      WithContext(Printable(context), trace.ok() ? CheckHasWork(*trace) : trace.status())));
  return trace;
}

}  // namespace

absl::StatusOr<Trace> ReadTrace(const std::string& path, std::string_view context) {
  if (context.empty()) context = path;
  if (std::error_code error; fs::is_directory(path, error)) {
    RecordedText text(path);
    if (!text.has_processes())
      return BadInput("{} is a folder; name one of the traces in it", Quoted(path));
    return Checked(ReadChromeTrace([&] { return text.Next(); }), context);
  }
  absl::StatusOr<Fd> opened = path == "-" ? Fd(dup(STDIN_FILENO)) : OpenFile(path, O_RDONLY);
  if (!opened.ok()) {
    return WithHint(AsBadInput(opened.status()),
                    "name a trace; or, to record a program, put -- before its command");
  }
  gzFile file = gzdopen(opened->Release(), "rb");
  if (file == nullptr) return AsBadInput(SystemError("cannot read " + Quoted(path)));
  const absl::Cleanup close_file = [&] { gzclose(file); };
  gzbuffer(file, 1 << 17);
  return Checked(ReadAnyFormat(path, file), context);
}

bool IsTrace(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return RecordedText(path).has_processes();
  if (!fs::is_regular_file(path, error)) return false;
  // PyTorch describes every GPU and process group before its events.
  std::string start(kMiB, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  const size_t first = start.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return start.starts_with(kGzipStart) || start.starts_with(kSqliteStart) ||
         start[first % start.size()] == '[' || start.find("\"traceEvents\"") != std::string::npos;
}

RecordedText::RecordedText(const fs::path& folder) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with(recorder::kProcessFilePrefix) ||
        entry.path().has_extension())
      continue;
    parts_.push_back(entry.path());
    if ((entry.status(error).permissions() & fs::perms::owner_write) == fs::perms::none)
      cut_short_ = true;
  }
  std::ranges::sort(parts_);
}

std::string RecordedText::Next() {
  std::string text = std::exchange(started_, true) ? "" : "{\"traceEvents\":[";
  const auto add = [&](const std::string& event) {
    text += std::exchange(separator_, ",\n");
    text += event;
  };
  for (std::string line; text.size() < 256 * kKiB && !ended_;) {
    // A line without its end was cut off.
    if (std::getline(part_, line) && !part_.eof()) {
      add(line);
    } else if (opened_ < parts_.size()) {
      part_ = std::ifstream(parts_[opened_++]);
    } else {
      if (cut_short_) {
        add(fmt::format(R"({{"ph":"M","cat":"{}","name":"TMPDIR had no room for the rest"}})",
                        recorder::kProblemCategory));
      }
      text += "\n]}\n";
      ended_ = true;
    }
  }
  return text;
}

}  // namespace gpuferry::trace
