// The commands that work on runs that exist: compare, report and import.
#include <absl/time/clock.h>

#include <algorithm>
#include <filesystem>

#include "client/commands/commands.h"
#include "client/compare/compare.h"
#include "client/compare/fleet.h"
#include "client/compare/saved_runs.h"
#include "client/import/import.h"
#include "client/render/comparisons.h"
#include "client/report/pages.h"
#include "client/report/run_page.h"
#include "client/report/trace.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gpuferry {
namespace {

struct Request {
  std::vector<std::string> inputs;
  double threshold = kDefaultThreshold;
  std::string output;
  std::string trace;
  std::string group_label;
  bool fleet = false;
  ImportOptions import;
};

absl::StatusOr<v1::Comparison> CompareNamed(const Request& request,
                                            const std::vector<v1::Run>& runs) {
  ASSIGN_OR_RETURN(v1::Comparison comparison, Compare(runs[0], runs[1], request.threshold));
  if (request.inputs[0] != "last") comparison.set_before(CleanUtf8(request.inputs[0]));
  if (request.inputs[1] != "last") comparison.set_after(CleanUtf8(request.inputs[1]));
  return comparison;
}

bool IsFolder(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error);
}

absl::StatusOr<std::vector<v1::Run>> LoadAll(const Context& context,
                                             const std::vector<std::string>& inputs, bool folders) {
  RunSource source(context);
  std::vector<v1::Run> runs;
  for (const std::string& input : inputs) {
    if (folders && IsFolder(input)) {
      ASSIGN_OR_RETURN(std::vector<v1::Run> saved, ReadSavedRuns({input}));
      std::ranges::move(saved, std::back_inserter(runs));
    } else {
      ASSIGN_OR_RETURN(runs.emplace_back(), source.Load(input));
    }
  }
  return runs;
}

absl::StatusOr<int> RunCompare(const Context& context, const Request& request) {
  ASSIGN_OR_RETURN(const std::vector<v1::Run> runs, LoadAll(context, request.inputs, false));
  ASSIGN_OR_RETURN(const v1::Comparison comparison, CompareNamed(request, runs));
  context.PrintRows(
      comparison, comparison.cases(), [&] { return RenderComparison(comparison, context.out); },
      [&](const v1::CaseChange&) {
        return LeadingColumns{{"before", comparison.before()},
                              {"after", comparison.after()},
                              {"simulated", comparison.simulated() ? "true" : "false"}};
      });
  if (comparison.regression()) return kExitVerdict;
  if (!comparison.doubts().empty()) return kExitRunFailed;
  return context.strict && !comparison.new_warnings().empty() ? kExitVerdict : kExitFine;
}

absl::StatusOr<std::string> PageFor(const Request& request, std::vector<v1::Run> runs) {
  const bool fleet =
      request.fleet || runs.size() > 2 || std::ranges::any_of(request.inputs, IsFolder);
  if (!fleet && runs.size() == 1) return RunPage(runs[0]);
  if (!fleet) {
    ASSIGN_OR_RETURN(const v1::Comparison comparison, CompareNamed(request, runs));
    return ComparisonPage(comparison, runs[0], runs[1]);
  }
  ASSIGN_OR_RETURN(const v1::FleetReport report,
                   CompareFleet(HostResult::OfAll(std::move(runs)),
                                {request.group_label, request.threshold,
                                 absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch())}));
  return FleetPage(report);
}

absl::Status Save(const Request& request, const std::string& path, const std::string& contents) {
  if (path == "-") {
    Print(contents);
    return absl::OkStatus();
  }
  std::error_code error;
  if (std::ranges::any_of(request.inputs, [&](const std::string& input) {
        return std::filesystem::equivalent(input, path, error);
      })) {
    return BadInput("{} is an input, and would be overwritten", Quoted(path));
  }
  const absl::Status status = WriteFile(path, contents);
  if (!status.ok()) return AsBadInput(status);
  fputs(fmt::format("wrote {}\n", Printable(path)).c_str(), stderr);
  return absl::OkStatus();
}

absl::StatusOr<int> RunReport(const Context& context, const Request& request) {
  if (request.output.empty() && request.trace.empty())
    return BadInput("give -o REPORT.html, or --trace TRACE.json");
  ASSIGN_OR_RETURN(std::vector<v1::Run> runs, LoadAll(context, request.inputs, true));
  if (!request.trace.empty()) {
    if (runs.size() != 1) return BadInput("--trace takes one run, not {}", runs.size());
    ASSIGN_OR_RETURN(const std::string trace, ChromeTrace(runs[0]));
    RETURN_IF_ERROR(Save(request, request.trace, trace));
  }
  if (!request.output.empty()) {
    ASSIGN_OR_RETURN(const std::string page, PageFor(request, std::move(runs)));
    RETURN_IF_ERROR(Save(request, request.output, page));
  }
  return kExitFine;
}

absl::StatusOr<int> RunImport(const Context& context, const Request& request) {
  if (request.import.megabyte == 0U || request.import.buffer_bytes == 0U)
    return BadInput("a size must be above 0");
  const absl::StatusOr<std::string> text = ReadFile(request.inputs[0]);
  if (!text.ok()) return AsBadInput(text.status());
  const absl::StatusOr<v1::Run> run = Import(*text, request.import);
  RETURN_IF_ERROR(WithContext(Printable(request.inputs[0]), run.status()));
  context.PrintRun(*run);
  return ExitStatusOf(*run, context.strict);
}

}  // namespace

std::vector<Command> AnalysisCommands(const Context& context) {
  const auto request = std::make_shared<Request>();
  const Setter input = Append(request->inputs);
  const Flag threshold = {"--threshold", "NUMBER", "The least slowdown that counts (5%)",
                          Into(request->threshold, ParseShare)};
  return {
      {.name = "compare",
       .summary =
           "Did anything get slower between two runs? Exits 1 if so, and 4 if it cannot tell.",
       .examples = "Example:\n  gpuferry compare before.json last",
       .flags = {{"before", "RUN", "A run's id, last, or a saved file", input, true},
                 {"after", "RUN", "The same", input, true},
                 threshold},
       .action = [&context, request] { return RunCompare(context, *request); }},
      {.name = "report",
       .summary = "Write one HTML file for a run, two runs compared, or a fleet.",
       .examples = "Examples:\n  gpuferry report last -o run.html\n  gpuferry report before.json "
                   "after.json -o change.html\n  gpuferry report results/ -o fleet.html",
       .flags = {{"inputs", "RUN|DIR", "Ids, saved files or folders of them", input, true, true},
                 {"-o,--output", "FILE", "The HTML file to write", Into(request->output)},
                 {"--trace", "FILE", "Write the run's timelines as Chrome trace JSON, for Perfetto",
                  Into(request->trace)},
                 {"--fleet", "", "Treat one or two runs as a fleet", Into(request->fleet)},
                 {"--group-by", "LABEL", "Group a fleet by this label instead of by GPU name",
                  Into(request->group_label)},
                 threshold},
       .action = [&context, request] { return RunReport(context, *request); }},
      {.name = "import",
       .summary = "Turn the saved output of bandwidthTest or nvbandwidth into a run.",
       .examples = "Example:\n  gpuferry import old.txt --format json > old.json",
       .flags = {{"file", "FILE", "The output, as text, CSV or JSON; - reads standard input", input,
                  true},
                 {"--megabyte", "SIZE", "What an old bandwidthTest meant by MB (1024000)",
                  Into(request->import.megabyte, ParseBytes)},
                 {"--buffer-size", "SIZE", "nvbandwidth's buffer size, such as 64MiB (its default)",
                  Into(request->import.buffer_bytes, ParseBytes)}},
       .action = [&context, request] { return RunImport(context, *request); }},
  };
}

}  // namespace gpuferry
