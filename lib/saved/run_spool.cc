#include "lib/saved/run_spool.h"

#include "lib/base/temporary.h"
#include "lib/base/text.h"

namespace gpuferry::saved {

absl::StatusOr<RunSpool::Place> RunSpool::Add(const v1::Run& run) {
  const std::string bytes = run.SerializeAsString();
  const std::lock_guard guard(mutex_);
  const Place place = {memory_.size() + file_bytes_, bytes.size()};
  if (place.offset + place.bytes <= memory_bytes_) {
    memory_ += bytes;
    return place;
  }
  RETURN_IF_ERROR(WithHint(
      WithContext("cannot hold the runs in " + Quoted(TemporaryFolder()), AddToFile(bytes)),
      "set TMPDIR to a folder with room for a fifth of the files' size"));
  return place;
}

absl::Status RunSpool::AddToFile(const std::string& bytes) {
  if (!file_.valid()) {
    // It loses its name at once.
    ASSIGN_OR_RETURN(auto made, Temporary::MakeFile(TemporaryFolder() + "/gpuferry-", 0600));
    file_ = std::move(made.second);
  }
  RETURN_IF_ERROR(WriteExactly(file_.get(), file_bytes_, bytes.data(), bytes.size()));
  file_bytes_ += bytes.size();
  return absl::OkStatus();
}

absl::StatusOr<v1::Run> RunSpool::Get(const Place& place) const {
  std::string bytes(place.bytes, '\0');
  if (place.offset < memory_.size()) {
    memory_.copy(bytes.data(), place.bytes, place.offset);
  } else {
    RETURN_IF_ERROR(
        ReadExactly(file_.get(), place.offset - memory_.size(), bytes.data(), place.bytes));
  }
  v1::Run run;
  if (!run.ParseFromString(bytes)) return absl::DataLossError("a temporary file was damaged");
  return run;
}

}  // namespace gpuferry::saved
