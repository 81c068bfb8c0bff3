#include <absl/strings/numbers.h>
#include <google/protobuf/struct.pb.h>

#include <map>
#include <set>

#include "client/import/import.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/json.h"

namespace gpuferry {
namespace {

using google::protobuf::Value;

// The tests that gpuferry has a case for, by their names without "_memcpy" and the engine.
struct Test {
  v1::Direction direction;
  bool duplex = false;
  bool all_at_once = false;
  bool between_gpus = false;
};

std::optional<Test> TestNamed(const std::string& name) {
  const std::map<std::string, Test> tests = {
      {"host_to_device_memcpy", {v1::DIRECTION_H2D}},
      {"device_to_host_memcpy", {v1::DIRECTION_D2H}},
      {"host_to_device_bidirectional_memcpy", {v1::DIRECTION_H2D, true}},
      {"device_to_host_bidirectional_memcpy", {v1::DIRECTION_D2H, true}},
      {"host_to_all_memcpy", {v1::DIRECTION_H2D, false, true}},
      {"all_to_host_memcpy", {v1::DIRECTION_D2H, false, true}},
      {"device_to_device_memcpy_write", {v1::DIRECTION_D2D, false, false, true}},
      {"device_local_copy", {v1::DIRECTION_D2D}},
  };
  const auto found = tests.find(
      name.ends_with("_ce") || name.ends_with("_sm") ? name.substr(0, name.size() - 3) : name);
  // The tables for several GPUs have no place for an engine.
  if (found == tests.end() ||
      (name.ends_with("_sm") && (found->second.all_at_once || found->second.between_gpus)))
    return std::nullopt;
  return found->second;
}

class Results {
 public:
  Results(const ImportOptions& options, ImportedRun& imported)
      : options_(options), imported_(imported) {}

  void SetVersion(const std::string& version) { version_ = version; }

  // "0: NVIDIA H100 (00000000:00:06)", perhaps with the host after it.
  void NameGpu(const std::string& text) {
    uint32_t index = 0;
    if (absl::SimpleAtoi(text.substr(0, text.find(':')), &index))
      imported_.NameGpu(index, Between(text, ":", " (").value_or(""));
  }

  absl::Status Add(const std::string& name, uint32_t row, uint32_t column,
                   const std::string& cell) {
    const std::optional<Test> test = TestNamed(name);
    if (!test) passed_over_.insert(name);
    if (!test || cell == "N/A") return absl::OkStatus();
    ASSIGN_OR_RETURN(const double figure, ParseFigure(cell));
    v1::Measurement label;
    label.set_gpu(test->between_gpus ? row : column);
    label.set_direction(test->direction);
    label.set_duplex(test->duplex);
    if (test->direction != v1::DIRECTION_D2D) label.set_memory(v1::MEMORY_PINNED);
    label.set_engine(name.ends_with("_sm") ? v1::ENGINE_KERNEL : v1::ENGINE_COPY);
    label.set_call(v1::CALL_ASYNC);
    label.set_clock(v1::CLOCK_DEVICE);
    label.set_bytes(BufferBytes());
    if (test->all_at_once) label.set_all_at_once(true);
    if (test->between_gpus) {
      label.set_peer_gpu(column);
      label.set_peer_access(true);
    }
    imported_.Add(label, figure * 1e9);
    return absl::OkStatus();
  }

  void Finish() {
    if (!options_.buffer_bytes) {
      imported_.AddFinding(
          "import_buffer_size",
          fmt::format("nvbandwidth does not print its buffer size, so this version's "
                      "default of {} was assumed.",
                      FormatBytes(BufferBytes())),
          "If it ran with -b, pass that size as --buffer-size.");
    }
    if (!passed_over_.empty())
      imported_.AddFinding(
          "import_left_out",
          fmt::format("gpuferry has no case for {}.",
                      ListInWords({passed_over_.begin(), passed_over_.end()}, "or")),
          "");
  }

 private:
  // It was 64 MiB up to v0.6.
  uint64_t BufferBytes() const {
    const bool early = version_.size() == 4 && version_ >= "v0.1" && version_ <= "v0.6";
    return options_.buffer_bytes.value_or((early ? 64 : 512) * kMiB);
  }

  const ImportOptions& options_;
  ImportedRun& imported_;
  std::string version_;
  std::set<std::string> passed_over_;
};

const Value& At(const Value& object, const char* key) {
  const auto found = object.struct_value().fields().find(std::string(key));
  return found == object.struct_value().fields().end() ? Value::default_instance() : found->second;
}

bool IsIndex(const std::string& word) {
  return !word.empty() && word.size() < 6 &&
         word.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

absl::Status ImportNvbandwidthText(const std::vector<std::string>& lines,
                                   const ImportOptions& options, ImportedRun& imported) {
  Results results(options, imported);
  std::string test;
  std::vector<std::string> columns;
  bool in_matrix = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    const std::vector<std::string> words = Split(line, ' ');
    const std::string place = fmt::format("line {}", i + 1);
    if (const auto version = Between(line, "nvbandwidth Version:", ""))
      results.SetVersion(*version);
    if (line.starts_with("Driver Version:"))
      imported.run().mutable_environment()->set_driver_version(words.back());
    if (line.starts_with("Device ")) results.NameGpu(line.substr(7));
    if (line.starts_with("Running ")) test = Between(line, "Running ", ".").value_or("");
    if (line.ends_with("(GB/s)") || line.ends_with("(ns)")) {
      in_matrix = !test.empty();
      columns.clear();
    } else if (!line.empty() && (!in_matrix || !IsIndex(words[0]))) {
      in_matrix = false;
    } else if (!line.empty() && columns.empty()) {
      if (!std::ranges::all_of(words, IsIndex))
        return BadInput("{}: the matrix has lost its line of GPU numbers", place);
      columns = words;
    } else if (!line.empty()) {
      if (words.size() != columns.size() + 1)
        return BadInput("{}: {} does not fit a matrix of {}", place, Quoted(line),
                        Counted(columns.size(), "column"));
      for (size_t c = 0; c < columns.size(); ++c)
        RETURN_IF_ERROR(WithContext(
            place, results.Add(test, std::stoi(words[0]), std::stoi(columns[c]), words[c + 1])));
    }
  }
  results.Finish();
  return absl::OkStatus();
}

absl::Status ImportNvbandwidthJson(const std::string& json, const ImportOptions& options,
                                   ImportedRun& imported) {
  Value document;
  RETURN_IF_ERROR(FromJson(json, UnknownFields::kIgnore, *document.mutable_struct_value()));
  const Value& root = At(document, "nvbandwidth");
  Results results(options, imported);
  results.SetVersion(At(root, "version").string_value());
  if (const Value& driver = At(root, "Driver Version"); driver.has_string_value())
    imported.run().mutable_environment()->set_driver_version(driver.string_value());
  for (const Value& gpu : At(root, "GPU Device list").list_value().values())
    results.NameGpu(gpu.string_value());
  for (const Value& test : At(root, "testcases").list_value().values()) {
    const std::string& name = At(test, "name").string_value();
    uint32_t row = 0;
    for (const Value& cells : At(test, "bandwidth_matrix").list_value().values()) {
      uint32_t column = 0;
      for (const Value& cell : cells.list_value().values()) {
        RETURN_IF_ERROR(
            WithContext(Printable(name),
                        results.Add(name, row, column++,
                                    cell.has_number_value() ? fmt::format("{}", cell.number_value())
                                                            : cell.string_value())));
      }
      ++row;
    }
  }
  results.Finish();
  return absl::OkStatus();
}

}  // namespace gpuferry
