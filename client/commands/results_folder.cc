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

void ResultsFolder::Save(const std::string& host, const v1::Run& run) {
  if (path_.empty() || !made_.ok()) return;
  const absl::Status written =
      WriteFile(path_ + "/" + FileNameFor(host), ToJson(run, JsonLayout::kIndented));
  if (written.ok()) return;
  const std::lock_guard guard(mutex_);
  first_failure_.Update(written);
  ++failures_;
}

void ResultsFolder::MarkMissed(const std::string& host, const v1::MissedCall& call) {
  const std::string file = path_ + "/" + FileNameFor(host);
  if (std::error_code error; path_.empty() || !std::filesystem::is_regular_file(file, error))
    return;
  absl::StatusOr<v1::Run> run = ReadSavedRun(file);
  // No other command takes such a file for a result either.
  if (!run.ok()) return;
  *run->mutable_missed_call() = call;
  Save(host, *run);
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
