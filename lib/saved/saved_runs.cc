#include "lib/saved/saved_runs.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <thread>

#include "gpuferry/stored/v1/format1.pb.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/threads.h"
#include "lib/model/json.h"
#include "lib/model/run.h"
#include "lib/model/upgrade.h"

namespace gpuferry::saved {
namespace {

namespace fs = std::filesystem;
using google::protobuf::FieldDescriptor;

// Tools that rewrite JSON often put a space where a timestamp has its T.
absl::Status ReadJson(std::string_view text, google::protobuf::Message& message) {
  if (FromJson(text, UnknownFields::kIgnore, message).ok()) return absl::OkStatus();
  std::string json(text);
  constexpr std::string_view kKeyEnd = "time\":";
  for (size_t at = 0; (at = json.find(kKeyEnd, at)) != std::string::npos;) {
    at += kKeyEnd.size();
    const size_t quote = json.find_first_not_of(' ', at);
    if (quote >= json.size() || json[quote] != '"') continue;
    const size_t date_end = json.find_first_not_of("0123456789-", quote + 1);
    if (date_end == quote + sizeof "2000-01-01" && json[date_end] == ' ') json[date_end] = 'T';
  }
  return FromJson(json, UnknownFields::kIgnore, message);
}

// A whole run can be on one line too, and have a label of that name.
bool IsEvent(std::string_view line) {
  if (line.find("\"run_id\"") == std::string::npos) return false;
  v1::Event event;
  return !ReadJson(line, event).ok() || !event.run_id().empty();
}

absl::Status ApplyEventLines(const std::string& text, v1::Run& run) {
  size_t number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (line = absl::StripAsciiWhitespace(line); line.empty()) continue;
    v1::Event event;
    RETURN_IF_ERROR(
        WithContext(fmt::format("line {}", number), ReadJson({line.data(), line.size()}, event)));
    if (event.sequence() != run.last_sequence() + 1)
      return BadInput("line {}: event {} follows event {}", number, event.sequence(),
                      run.last_sequence());
    ApplyEvent(event, run);
  }
  return absl::OkStatus();
}

// JSON can hold NaN, and numbers whose ratios overflow. No time or rate is like that.
absl::Status CheckFigures(const google::protobuf::Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_DOUBLE || field->is_repeated()) continue;
    const double value = reflection.GetDouble(message, field);
    if (value != 0 && !(value > 1e-40 && value < 1e40))
      return BadInput("one of its measurements has {} for {}", value, std::string(field->name()));
  }
  return absl::OkStatus();
}

// The parser ignores unknown fields, so any JSON object parses. This checks the required ones.
absl::Status CheckComplete(const v1::Run& run) {
  if ((run.id().empty() && !(run.has_missed_call() && run.has_target())) ||
      run.state() == v1::RUN_STATE_UNSPECIFIED)
    return BadInput("it has no run's id and state");
  if (run.measurements_size() != static_cast<int>(run.measurement_count()) &&
      run.measurements().empty())
    return BadInput("it is a list entry, without its measurements");
  for (const v1::Measurement& m : run.measurements()) {
    const bool incomplete = m.status() == v1::MEASUREMENT_STATUS_OK && !(m.median_seconds() > 0);
    if (m.status() == v1::MEASUREMENT_STATUS_UNSPECIFIED || incomplete)
      return BadInput("one of its measurements has no status or no median_seconds");
    RETURN_IF_ERROR(CheckFigures(m));
    for (const v1::PhaseSpan& span : m.timeline()) RETURN_IF_ERROR(CheckFigures(span));
  }
  return absl::OkStatus();
}

absl::Status ParseRun(const std::string& json, v1::Run& run) {
  RETURN_IF_ERROR(CheckDensity(json));
  const std::string_view first_line = std::string_view(json).substr(0, json.find('\n'));
  RETURN_IF_ERROR(IsEvent(first_line) ? ApplyEventLines(json, run) : ReadJson(json, run));
  return CheckComplete(run);
}

}  // namespace

absl::StatusOr<v1::Run> ParseSavedRun(const std::string& text) {
  v1::Run run;
  RETURN_IF_ERROR(
      WithHint(WithContext("not a saved run", ParseRun(Trim(DecodeText(text)), run)),
               "save one with --format json; 'gpuferry import' converts other programs' output"));
  Upgrade(run);
  return run;
}

absl::StatusOr<v1::ListChecksResponse> ParseSavedHistory(const std::string& text) {
  const std::string json = DecodeText(text);
  v1::ListChecksResponse history;
  stored::v1::Format1Checks old;
  RETURN_IF_ERROR(ReadJson(json, history));
  RETURN_IF_ERROR(ReadJson(json, old));
  for (int i = 0; i < std::min(history.checks_size(), old.checks_size()); ++i) {
    v1::CheckRecord& check = *history.mutable_checks(i);
    if (check.MergeFromString(old.checks(i).SerializeAsString())) Upgrade(check);
  }
  return history;
}

absl::StatusOr<v1::Run> ReadSavedRun(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return AsBadInput(text.status());
  absl::StatusOr<v1::Run> run = ParseSavedRun(*text);
  RETURN_IF_ERROR(WithContext(Printable(path), run.status()));
  return run;
}

absl::StatusOr<std::vector<std::string>> SavedRunFiles(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    std::error_code error;
    std::set<std::string> found = {path};
    if (fs::is_directory(path, error)) {
      found.clear();
      for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
        const std::string ending = absl::AsciiStrToLower(entry.path().extension().string());
        if ((ending == ".json" || ending == ".jsonl" || ending == kMissedEnding) &&
            !entry.path().filename().string().starts_with('.'))
          found.insert(entry.path());
      }
      if (found.empty()) return BadInput("the folder {} holds no .json file", Quoted(path));
    }
    std::ranges::copy_if(found, std::back_inserter(files), [&](const std::string& file) {
      return seen.insert(fs::absolute(file, error).lexically_normal()).second;
    });
  }
  return files;
}

absl::Status ForEachSavedRun(const std::vector<std::string>& files,
                             const std::function<void(size_t index, v1::Run run)>& take) {
  std::vector<absl::Status> statuses(files.size());
  const size_t threads = std::min<size_t>(std::thread::hardware_concurrency(), 8);
  ForEachInParallel(files.size(), threads, [&](size_t i) {
    absl::StatusOr<v1::Run> run = ReadSavedRun(files[i]);
    statuses[i] = run.status();
    if (run.ok()) take(i, *std::move(run));
  });
  for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

std::string FileNameFor(const std::string& host) {
  std::string name;
  for (const char c : host) {
    const bool plain = c != '/' && c != '%' && c != '\\' && static_cast<unsigned char>(c) >= ' ' &&
                       !(name.empty() && c == '.');
    name += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return name + ".json";
}

}  // namespace gpuferry::saved
