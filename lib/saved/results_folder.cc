#include "lib/saved/results_folder.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/json.h"
#include "lib/saved/saved_runs.h"

namespace gpuferry::saved {
namespace {

bool FoundFault(const v1::Run& run) {
  return run.verdict() == v1::VERDICT_FAIL || run.error().fault() == v1::FAULT_GPU;
}

// 2 for a result or a fault, 1 for part of a result, and 0 for nothing.
int Completeness(const v1::Run& run) {
  if (run.state() == v1::RUN_STATE_SUCCEEDED || FoundFault(run)) return 2;
  return run.measurements().empty() ? 0 : 1;
}

// Why `later` may not take the place of `earlier`, if it may not. Python's _saved.py is the same.
std::optional<v1::RunError> ReasonToKeep(const v1::Run& earlier, const v1::Run& later) {
  if (Completeness(later) < Completeness(earlier)) return later.error();
  if (FoundFault(later)) return std::nullopt;
  for (const v1::Finding& skipped : later.findings()) {
    const v1::Finding* was = VerdictOn(earlier, skipped.gpu());
    if (!skipped.has_skip_reason() || skipped.has_verdict() || was == nullptr ||
        was->verdict() <= std::max(later.verdict(), v1::VERDICT_PASS))
      continue;
    v1::RunError error;
    error.set_reason(skipped.skip_reason());
    error.set_message(
        fmt::format("GPU {}, which did not pass, could not be checked again", was->gpu()));
    return error;
  }
  return std::nullopt;
}

}  // namespace

v1::MissedCall MissedCallOf(v1::RunError error, bool unreachable) {
  v1::MissedCall missed;
  missed.mutable_time()->set_seconds(absl::ToUnixSeconds(absl::Now()));
  missed.set_unreachable(unreachable);
  *missed.mutable_error() = std::move(error);
  return missed;
}

ResultsFolder::ResultsFolder(std::string path) : path_(std::move(path)) {
  std::error_code error;
  if (!path_.empty()) std::filesystem::create_directories(path_, error);
  if (error) made_ = BadInput("--out: cannot make {}: {}", Quoted(path_), error.message());
}

bool ResultsFolder::Write(const std::string& file, const v1::Run& run) {
  if (path_.empty() || !made_.ok()) return false;
  const absl::Status written = WriteFile(file, ToJson(run, JsonLayout::kIndented));
  if (written.ok()) return true;
  const std::lock_guard guard(mutex_);
  first_failure_.Update(written);
  ++failures_;
  return false;
}

void ResultsFolder::Save(const std::string& host, const v1::Run& run) {
  if (path_.empty()) return;
  std::filesystem::path file = path_ + "/" + FileNameFor(host);
  std::error_code error;
  absl::StatusOr<v1::Run> earlier =
      std::filesystem::is_regular_file(file, error) ? ReadSavedRun(file) : v1::Run();
  if (const auto reason = earlier.ok() ? ReasonToKeep(*earlier, run) : std::nullopt) {
    *earlier->mutable_missed_call() = MissedCallOf(*reason);
    *earlier->mutable_unfit_gpus() = run.unfit_gpus();
    Write(file, *earlier);
  } else if (Write(file, run)) {
    std::filesystem::remove(file.replace_extension(kMissedEnding), error);
  }
}

void ResultsFolder::MarkMissed(const std::string& host, const v1::RunSpec& spec,
                               const v1::MissedCall& call) {
  if (path_.empty()) return;
  std::filesystem::path file = path_ + "/" + FileNameFor(host);
  v1::Run run;
  if (std::error_code error; std::filesystem::is_regular_file(file, error)) {
    absl::StatusOr<v1::Run> earlier = ReadSavedRun(file);
    // No other command takes such a file for a result either.
    if (!earlier.ok()) return;
    run = *std::move(earlier);
  } else {
    file.replace_extension(kMissedEnding);
    run.set_target(CleanUtf8(host));
    run.set_state(v1::RUN_STATE_FAILED);
    *run.mutable_spec() = spec;
  }
  *run.mutable_missed_call() = call;
  Write(file, run);
}

absl::Status ResultsFolder::status() const {
  RETURN_IF_ERROR(made_);
  const std::lock_guard guard(mutex_);
  if (failures_ == 0) return absl::OkStatus();
  return WithHint(
      WithContext(fmt::format("--out: {} not saved", Counted(failures_, "file")), first_failure_),
      "any earlier files of those hosts are still there, and are out of date");
}

}  // namespace gpuferry::saved
