#include "lib/analysis/import/import.h"

#include <set>

#include "lib/analysis/import/findings.h"
#include "lib/analysis/import/imported_run.h"
#include "lib/base/text.h"

namespace gpuferry::import {
namespace {

// The same text always gets the same id.
std::string IdOf(const v1::Run& run) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const v1::Measurement& m : run.measurements()) {
    for (const char c : m.SerializeAsString())
      hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  }
  return fmt::format("i{:011x}", hash >> 20);
}

absl::Status NothingToImport(const ImportFindings& findings) {
  std::string reasons;
  for (const v1::Finding& finding : findings.All()) reasons += " " + finding.message();
  return BadInput("it holds no result of bandwidthTest or nvbandwidth{}{}",
                  reasons.empty() ? "" : " that can be imported.", reasons);
}

}  // namespace

absl::StatusOr<v1::Run> Import(const std::string& text, const ImportOptions& options) {
  ASSIGN_OR_RETURN(const std::string plain, PlainText(text));
  ASSIGN_OR_RETURN(const std::vector<Line> lines, LinesOf(plain));
  ImportedRun imported;
  for (const Line& line : lines) {
    if (!line.is_json) NoteFailureIn(line.text, line.number, imported.findings());
  }
  std::set<std::string> programs;
  RETURN_IF_ERROR(ForEachOutput(lines, [&](const ProgramOutput& output) {
    programs.emplace(output.program);
    const auto read = output.program == kBandwidthTestName ? ReadBandwidthTest
                      : output.lines.back().is_json        ? ReadNvbandwidthJson
                                                           : ReadNvbandwidthText;
    return read(output, options, imported);
  }));

  v1::Run run = imported.Assemble();
  if (run.measurements().empty()) return NothingToImport(imported.findings());
  run.set_imported_from(ListInWords({programs.begin(), programs.end()}));
  run.set_id(IdOf(run));
  run.set_state(v1::RUN_STATE_SUCCEEDED);
  run.set_measurement_count(run.measurements_size());
  run.mutable_spec()->mutable_transfer();
  imported.findings().Add(
      {"imported", v1::SEVERITY_INFO},
      fmt::format(
          "These figures are {}'s own: they have no interval, and gpuferry did not verify them.",
          run.imported_from()));
  for (const v1::Finding& finding : imported.findings().All()) *run.add_findings() = finding;
  return run;
}

}  // namespace gpuferry::import
