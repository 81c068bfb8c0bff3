#include "client/commands/results_folder.h"

#include <filesystem>

#include "client/compare/saved_runs.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/model/json.h"

namespace gpuferry {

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
  std::filesystem::path file = path_ + "/" + FileNameFor(host);
  if (std::error_code error; Write(file, run))
    std::filesystem::remove(file.replace_extension(kMissedEnding), error);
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

}  // namespace gpuferry
