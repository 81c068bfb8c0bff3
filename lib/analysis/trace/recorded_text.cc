#include <algorithm>
#include <utility>

#include "lib/analysis/trace/read_trace.h"
#include "lib/base/units.h"
#include "preload/recorder/protocol.h"

namespace gpuferry::trace {

namespace fs = std::filesystem;

RecordedText::RecordedText(const fs::path& folder) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with(recorder::kProcessFilePrefix)) continue;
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
