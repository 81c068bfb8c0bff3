#include "client/import/import.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cctype>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/cases.h"

namespace gpuferry {
namespace {

std::string WithoutColours(const std::string& text) {
  std::string plain;
  bool in_code = false;
  for (const char c : text) {
    if (c == '\x1b' || in_code) {
      in_code = std::isalpha(static_cast<unsigned char>(c)) == 0;
    } else {
      plain += c;
    }
  }
  return plain;
}

// Drops what mail, chat and log tools put before a line: quote marks, and times in brackets or in
// ISO form.
std::string Unwrapped(const std::string& line) {
  std::vector<std::string> words = Split(line, ' ');
  std::erase(words, "");
  const auto is_prefix = [](const std::string& word) {
    const bool timestamp = word.size() >= 8 && std::ranges::count(word, ':') >= 2 &&
                           word.find_first_not_of("0123456789:.-+TZ[]") == std::string::npos;
    const bool date = word.size() >= 10 && std::ranges::count(word, '-') == 2 &&
                      word.find_first_not_of("0123456789-[") == std::string::npos;
    return timestamp || date || word.find_first_not_of(">|#`") == std::string::npos;
  };
  return absl::StrJoin(std::ranges::find_if_not(words, is_prefix), words.end(), " ");
}

// The same text always gets the same id.
std::string IdOf(const v1::Run& run) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const v1::Measurement& m : run.measurements()) {
    for (const char c : m.SerializeAsString())
      hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  }
  return fmt::format("i{:011x}", hash >> 20);
}

}  // namespace

std::optional<std::string> Between(const std::string& line, std::string_view before,
                                   std::string_view after) {
  const size_t start = line.find(before);
  if (start == std::string::npos) return std::nullopt;
  const std::string rest = line.substr(start + before.size());
  return Trim(rest.substr(0, after.empty() ? std::string::npos : rest.find(after)));
}

absl::StatusOr<double> ParseFigure(const std::string& text) {
  absl::StatusOr<double> figure = ParseNumber(text);
  if (!figure.ok() || text.ends_with('%') || *figure > 1e9)
    return BadInput("{} is not a figure such as 45.1", Quoted(text));
  return figure;
}

void ImportedRun::NameGpu(uint32_t index, const std::string& name) {
  auto& devices = *run_.mutable_environment()->mutable_devices();
  const auto found = std::ranges::find(devices, index, &v1::Device::index);
  if (found != devices.end() && name.empty()) return;
  v1::Device& device = found != devices.end() ? *found : *devices.Add();
  device.set_index(index);
  device.set_name(name.empty() ? "unknown" : name);
  if (name.starts_with("Simulated")) run_.set_simulated(true);  // From our bandwidthTest mode.
}

void ImportedRun::Add(v1::Measurement label, double bytes_per_second) {
  label.set_experiment(label.has_peer_gpu() || label.all_at_once() ? v1::EXPERIMENT_TOPOLOGY
                                                                   : v1::EXPERIMENT_TRANSFER);
  label.set_status(bytes_per_second > 0 ? v1::MEASUREMENT_STATUS_OK
                                        : v1::MEASUREMENT_STATUS_SKIPPED);
  if (bytes_per_second > 0) {
    label.set_bytes_per_second(bytes_per_second);
    label.set_median_seconds(static_cast<double>(label.bytes()) / bytes_per_second);
  } else {
    label.set_reason("the program printed its rate as 0");
  }
  if (label.has_gpu()) NameGpu(label.gpu(), "");
  const auto same =
      std::ranges::find_if(*run_.mutable_measurements(), [&](const v1::Measurement& m) {
        return m.gpu() == label.gpu() && m.bytes() == label.bytes() && CaseKey(m) == CaseKey(label);
      });
  if (same == run_.mutable_measurements()->end()) {
    *run_.add_measurements() = label;
    return;
  }
  *same = label;
  AddFinding("import_repeats",
             "The text holds some cases more than once, and the last of each was kept.",
             "Import each run from a file of its own.", v1::SEVERITY_WARNING);
}

void ImportedRun::AddFinding(const std::string& code, const std::string& message,
                             const std::string& advice, v1::Severity severity) {
  if (std::ranges::count(run_.findings(), code, &v1::Finding::code) > 0) return;
  v1::Finding& finding = *run_.add_findings();
  finding.set_code(code);
  finding.set_severity(severity);
  finding.set_message(message);
  if (!advice.empty()) finding.set_advice(advice);
}

absl::StatusOr<v1::Run> Import(const std::string& text, const ImportOptions& options) {
  const std::string plain =
      absl::StrReplaceAll(CleanUtf8(WithoutColours(DecodeText(text))),
                          {{"\r\n", "\n"}, {"\r", "\n"}, {"\t", " "}, {"\u00A0", " "}});
  std::vector<std::string> lines = Split(plain, '\n');
  std::ranges::transform(lines, lines.begin(), Unwrapped);

  v1::Run run;
  ImportedRun imported(run);
  const std::string joined = absl::StrJoin(lines, "\n");
  const size_t key = joined.find("\"nvbandwidth\"");
  const bool is_bandwidth_test = key == std::string::npos &&
                                 joined.find("_memcpy_") == std::string::npos &&
                                 joined.find("nvbandwidth Version") == std::string::npos;
  run.set_imported_from(is_bandwidth_test ? "bandwidthTest" : "nvbandwidth");
  if (is_bandwidth_test) {
    RETURN_IF_ERROR(ImportBandwidthTest(lines, options, imported));
  } else if (const size_t start = joined.rfind('{', key);
             key != std::string::npos && start != std::string::npos) {
    RETURN_IF_ERROR(ImportNvbandwidthJson(joined.substr(start, joined.rfind('}') - start + 1),
                                          options, imported));
  } else {
    RETURN_IF_ERROR(ImportNvbandwidthText(lines, options, imported));
  }
  if (run.measurements().empty())
    return BadInput("it holds no result of bandwidthTest or nvbandwidth");
  run.set_id(IdOf(run));
  run.set_state(v1::RUN_STATE_SUCCEEDED);
  run.set_measurement_count(run.measurements_size());
  run.mutable_spec()->mutable_transfer();
  imported.AddFinding(
      "imported",
      fmt::format(
          "These figures are {}'s own: they have no interval, and gpuferry did not verify them.",
          run.imported_from()),
      "");
  return run;
}

}  // namespace gpuferry
