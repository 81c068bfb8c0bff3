#include "client/diagnose/read_trace.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "client/diagnose/readers.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace gpuferry {
namespace {

constexpr std::string_view kSqliteStart = "SQLite format 3";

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
  if (start != kSqliteStart) return ReadChromeTrace(file, start);
  std::error_code error;
  if (gzdirect(file) == 0 || !std::filesystem::is_regular_file(path, error))
    return WithHint(BadInput("an SQLite export has to be a plain file"), "unpack it into one");
  return ReadNsightExport(path);
}

absl::Status CheckHasWork(const Trace& trace) {
  if (!trace.work.empty()) return absl::OkStatus();
  if (!trace.problems.empty()) return BadInput("{}", Printable(*trace.problems.begin()));
  if (trace.unusable > 0)
    return BadInput("none of its kernels and copies has a usable time and size");
  return BadInput("it has no GPU activity: no CUDA kernel and no copy");
}

}  // namespace

absl::StatusOr<Trace> ReadTrace(const std::string& path, std::string_view context) {
  if (std::error_code error; std::filesystem::is_directory(path, error))
    return BadInput("{} is a folder; name one of the traces in it", Quoted(path));
  absl::StatusOr<Fd> opened = path == "-" ? Fd(dup(STDIN_FILENO)) : OpenFile(path, O_RDONLY);
  if (!opened.ok()) {
    return WithHint(AsBadInput(opened.status()),
                    "name a trace; or, to record a program, put -- before its command");
  }
  gzFile file = gzdopen(opened->Release(), "rb");
  if (file == nullptr) return AsBadInput(SystemError("cannot read " + Quoted(path)));
  const absl::Cleanup close_file = [&] { gzclose(file); };
  gzbuffer(file, 1 << 17);
  absl::StatusOr<Trace> trace = ReadAnyFormat(path, file);
  RETURN_IF_ERROR(WithHowToRecord(WithContext(Printable(context.empty() ? path : context),
                                              trace.ok() ? CheckHasWork(*trace) : trace.status())));
  return trace;
}

}  // namespace gpuferry
