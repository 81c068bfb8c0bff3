#include <google/protobuf/struct.pb.h>

#include <numeric>

#include "lib/analysis/import/findings.h"
#include "lib/analysis/import/imported_run.h"
#include "lib/analysis/import/nvbandwidth_results.h"
#include "lib/analysis/import/pasted_text.h"
#include "lib/base/text.h"
#include "lib/model/json.h"

namespace gpuferry::import {
namespace {

using google::protobuf::Value;

const Value& At(const Value& object, const char* key) {
  const auto found = object.struct_value().fields().find(std::string(key));
  return found == object.struct_value().fields().end() ? Value::default_instance() : found->second;
}

// Empty for a value that is absent or null.
std::string TextOf(const Value& value) {
  if (value.has_string_value()) return value.string_value();
  if (value.has_null_value() || value.kind_case() == Value::KIND_NOT_SET) return "";
  return Trim(ToJson(value, JsonLayout::kOneLine));
}

Matrix MatrixOf(const Value& rows, size_t line) {
  Matrix matrix{.line = line};
  for (const Value& cells : rows.list_value().values()) {
    Matrix::Row row{.index = static_cast<uint32_t>(matrix.rows.size()), .line = line};
    for (const Value& cell : cells.list_value().values())
      row.cells.push_back(cell.has_number_value() ? fmt::format("{}", cell.number_value())
                                                  : cell.string_value());
    matrix.rows.push_back(std::move(row));
  }
  matrix.columns.resize(matrix.rows.empty() ? 0 : matrix.rows[0].cells.size());
  std::iota(matrix.columns.begin(), matrix.columns.end(), 0);
  return matrix;
}

absl::Status ReadJsonTest(const Value& test, size_t line, NvbandwidthResults& results,
                          ImportFindings& findings) {
  std::string name = Clipped(At(test, "name").string_value());
  if (name.empty()) name = "a test with no name";
  const std::string status = TextOf(At(test, "status"));
  const std::string error = TextOf(At(test, "error"));
  const Value& rows = At(test, "bandwidth_matrix");
  const bool failed = !error.empty() || (!status.empty() && status != "Passed" &&
                                         status != "Waived" && status != "Running");
  if (failed) NoteFailure("The test " + Quoted(name), error.empty() ? status : error, findings);
  if (status == "Waived") {
    results.NoteWaived(name);
  } else if (!failed && (status == "Running" || !rows.has_list_value())) {
    results.NoteUnfinished(name);
  }
  if (!rows.has_list_value() || !results.Wants(name)) return absl::OkStatus();
  return results.Add(name, MatrixOf(rows, line));
}

}  // namespace

absl::Status ReadNvbandwidthJson(const ProgramOutput& output, const ImportOptions& options,
                                 ImportedRun& run) {
  const Line& json = output.lines.back();
  NvbandwidthResults results(output, options, run);
  Value document;
  RETURN_IF_ERROR(
      WithContext(fmt::format("the JSON that starts at line {}", json.number),
                  FromJson(json.text, UnknownFields::kIgnore, *document.mutable_struct_value())));
  const Value& root = At(document, "nvbandwidth");
  results.SetVersion(At(root, "version").string_value());
  results.origin().driver_version = Clipped(At(root, "Driver Version").string_value());
  for (const char* key : {"error", "warning"}) {
    const std::string message = TextOf(At(root, key));
    if (!message.empty() && !results.TakeBufferNotice(message))
      NoteFailure(fmt::format("The JSON's \"{}\"", key), message, run.findings());
  }
  // "0: NVIDIA H100 (00000000:00:06): (host)"
  for (const Value& entry : At(root, "GPU Device list").list_value().values()) {
    const std::optional<ListedGpu> gpu = GpuListedIn("Device " + entry.string_value());
    if (gpu) RETURN_IF_ERROR(run.ListGpu(*gpu));
    results.origin().host = Clipped(Between(entry.string_value(), "): (", ")").value_or(""));
  }
  const auto& tests = At(root, "testcases").list_value().values();
  if (tests.empty())
    run.findings().Add(kImportIncomplete,
                       fmt::format("The JSON of line {} has no tests.", json.number));
  for (const Value& test : tests)
    RETURN_IF_ERROR(ReadJsonTest(test, json.number, results, run.findings()));
  return absl::OkStatus();
}

}  // namespace gpuferry::import
