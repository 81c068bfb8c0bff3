#include <algorithm>

#include "client/commands/commands.h"
#include "client/commands/compare.h"
#include "client/commands/fleet_verdict.h"
#include "client/commands/node_evidence.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/model/run.h"
#include "lib/output/formats/chrome_trace.h"
#include "lib/output/html/html.h"
#include "lib/output/reports/comparisons.h"
#include "lib/output/reports/run.h"
#include "lib/saved/saved_runs.h"

namespace gpuferry {
namespace {

struct ReportRequest {
  std::vector<std::string> inputs;
  std::string output;
  std::string trace;
  bool fleet = false;
  bool any_order = false;
  FleetVerdict verdict;
  NodeFlags node;
};

absl::StatusOr<output::Document> ReportOnOne(RunSource& source, const ReportRequest& request,
                                             const v1::Run& run) {
  if (!run.spec().has_check() && !request.node.given()) return output::ReportOf(run);
  if (!run.spec().has_check())
    PrintLine("warning",
              fmt::format("this {} run has no verdict; for one, run a check and report that",
                          KindOf(run)));
  connect::Connection* daemon = nullptr;
  if (!RunSource::IsFile(request.inputs[0])) {
    ASSIGN_OR_RETURN(daemon, source.connection());
  }
  ASSIGN_OR_RETURN(const output::NodeEvidence evidence,
                   request.node.Gather(run, daemon, request.verdict));
  return output::NodeReportOf(run, evidence);
}

absl::StatusOr<output::Document> ReportOnFleet(RunSource& source, const ReportRequest& request) {
  std::vector<std::string> paths;
  std::vector<fleet::HostResult> stored;
  for (const std::string& input : request.inputs) {
    if (RunSource::IsFile(input)) {
      paths.push_back(input);
    } else {
      ASSIGN_OR_RETURN(v1::Run run, source.Load(input));
      stored.push_back(fleet::HostResult::Of(std::move(run)));
    }
  }
  ASSIGN_OR_RETURN(const fleet::FleetDigest fleet,
                   fleet::FleetDigest::Read(paths, std::move(stored)));
  ASSIGN_OR_RETURN(const v1::FleetReport report, request.verdict.Judge(fleet));
  return output::ReportOf(report, request.verdict.groups_first());
}

absl::StatusOr<output::Document> ReportOnSeveral(RunSource& source, const ReportRequest& request) {
  if (request.fleet || request.inputs.size() != 2) return ReportOnFleet(source, request);
  const BeforeAndAfter sides{request.inputs[0], request.inputs[1], request.verdict.threshold(),
                             request.any_order};
  if (!IsFolder(sides.before) && !IsFolder(sides.after)) {
    ASSIGN_OR_RETURN(const v1::Run earlier, source.Load(sides.before));
    ASSIGN_OR_RETURN(const v1::Run later, source.Load(sides.after));
    ASSIGN_OR_RETURN(const v1::Comparison comparison, sides.CompareRuns(earlier, later));
    return output::ReportOf(comparison, earlier, later);
  }
  // Folders of different machines, or of different experiments, are parts of one fleet.
  if (IsFolder(sides.before) && IsFolder(sides.after) && !request.verdict.groups_first()) {
    ASSIGN_OR_RETURN(const v1::FleetChange change, sides.CompareFolders());
    if (change.hosts() > 0) return output::ReportOf(change);
  }
  return ReportOnFleet(source, request);
}

absl::Status Save(const std::string& path, const absl::StatusOr<std::string>& contents) {
  RETURN_IF_ERROR(contents.status());
  if (path == "-") {
    Print(*contents);
    return absl::OkStatus();
  }
  const absl::Status status = WriteFile(path, *contents);
  if (!status.ok()) return AsBadInput(status);
  fputs(fmt::format("wrote {}\n", Printable(path)).c_str(), stderr);
  return absl::OkStatus();
}

// The one run that the inputs name. For a trace, that can be a folder's only one.
absl::StatusOr<v1::Run> OnlyRun(RunSource& source, const ReportRequest& request) {
  std::vector<std::string> names = request.inputs;
  if (names.size() == 1 && IsFolder(names[0])) {
    ASSIGN_OR_RETURN(names, saved::SavedRunFiles(request.inputs));
  }
  if (names.size() != 1) return BadInput("--trace takes one run, not {}", names.size());
  return source.Load(names[0]);
}

absl::StatusOr<int> RunReport(const Context& context, ReportRequest& request) {
  if (request.output.empty() && request.trace.empty())
    return BadInput("give -o REPORT.html, or --trace TRACE.json");
  RETURN_IF_ERROR(request.verdict.Prepare());
  const bool one = request.inputs.size() == 1 && !request.fleet && !IsFolder(request.inputs[0]);
  if (!one && request.node.given())
    return BadInput("--peers and --history are for one run's report");
  std::vector<std::string> inputs = request.node.inputs();
  inputs.insert(inputs.end(), request.inputs.begin(), request.inputs.end());
  inputs.push_back(request.verdict.prices_file());
  RETURN_IF_ERROR(
      context.CheckOutputs({request.output, request.trace}, RunSource::FilesOf(inputs)));
  RunSource source(context);
  v1::Run run;
  if (one || !request.trace.empty()) {
    ASSIGN_OR_RETURN(run, OnlyRun(source, request));
  }
  if (!request.trace.empty()) RETURN_IF_ERROR(Save(request.trace, output::ChromeTrace(run)));
  if (!request.output.empty()) {
    ASSIGN_OR_RETURN(const output::Document report,
                     one ? ReportOnOne(source, request, run) : ReportOnSeveral(source, request));
    RETURN_IF_ERROR(Save(request.output, output::RenderHtml(report)));
  }
  return kExitFine;
}

}  // namespace

std::vector<Command> ReportCommands(const Context& context) {
  const auto request = std::make_shared<ReportRequest>();
  std::vector<Flag> flags = {
      {"inputs", "RUN|DIR", "Ids, saved files or folders of them", Append(request->inputs), true,
       true},
      {"-o,--output", "FILE", "The HTML file to write", Into(request->output)},
      {"--trace", "FILE", "Write the run's timelines as Chrome trace JSON, for Perfetto",
       Into(request->trace)},
      {"--fleet", "", "Treat one or two runs, or two folders, as one fleet", Into(request->fleet)},
      AnyOrderFlag(request->any_order)};
  std::ranges::move(request->node.Flags(), std::back_inserter(flags));
  std::ranges::move(request->verdict.RankingFlags(), std::back_inserter(flags));
  return {{.name = "report",
           .summary = "Write one HTML file for a run, a node, a fleet, or a change in either.",
           .examples = R"(Examples:
  gpuferry report last -o run.html
  gpuferry --server node7 report last --peers results/ -o ticket.html
  gpuferry report results/ --group-by instance -o fleet.html
  gpuferry report before/ after/ -o change.html)",
           .flags = std::move(flags),
           .action = [&context, request] { return RunReport(context, *request); }}};
}

}  // namespace gpuferry
