#include <algorithm>

#include "client/commands/commands.h"
#include "client/commands/compare.h"
#include "client/commands/context.h"
#include "client/commands/fleet_verdict.h"
#include "lib/base/files.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/model/run.h"
#include "lib/output/formats/chrome_trace.h"
#include "lib/output/html/html.h"
#include "lib/output/reports/reports.h"
#include "lib/saved/saved_runs.h"

namespace gpuferry {
namespace {

// --history and --peers.
class NodeFlags {
 public:
  // They refer to this object.
  std::vector<Flag> Flags();
  bool given() const { return !history_file_.empty() || !peers_.empty(); }
  // The files and folders that they name.
  std::vector<std::string> inputs() const;

  // Without --history, the checks come from `daemon`, unless that is null.
  absl::StatusOr<output::NodeEvidence> Gather(const v1::Run& run, connect::Connection* daemon,
                                              const FleetVerdict& verdict) const;

 private:
  std::string history_file_;
  std::vector<std::string> peers_;
};

constexpr int kMostChecks = 20'000;

absl::StatusOr<v1::ListChecksResponse> FetchHistory(connect::Connection& daemon) {
  v1::ListChecksResponse all;
  v1::ListChecksRequest request;
  request.set_page_size(1000);
  do {
    ASSIGN_OR_RETURN(const v1::ListChecksResponse page, daemon.List(request));
    all.MergeFrom(page);
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && all.checks_size() < kMostChecks);
  return all;
}

absl::StatusOr<v1::ListChecksResponse> ReadHistory(const std::string& path, const v1::Run& run) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return AsBadInput(text.status());
  absl::StatusOr<v1::ListChecksResponse> history = saved::ParseSavedHistory(*text);
  RETURN_IF_ERROR(WithContext(Printable(path), history.status()));
  if (std::ranges::none_of(history->checks(), [&](const v1::CheckRecord& check) {
        return compare::ShareGpu(check.environment(), run.environment());
      }))
    return BadInput("{} has no check of this run's GPUs", Quoted(path));
  return history;
}

std::vector<Flag> NodeFlags::Flags() {
  return {{"--peers", "DIR|FILE", "Set one run beside other hosts' saved runs; repeatable",
           Append(peers_)},
          {"--history", "FILE", "For a saved run: its host's 'history --format json'",
           Into(history_file_)}};
}

std::vector<std::string> NodeFlags::inputs() const {
  std::vector<std::string> paths = peers_;
  paths.push_back(history_file_);
  return paths;
}

absl::StatusOr<output::NodeEvidence> NodeFlags::Gather(const v1::Run& run,
                                                       connect::Connection* daemon,
                                                       const FleetVerdict& verdict) const {
  output::NodeEvidence evidence;
  if (!history_file_.empty()) {
    absl::StatusOr<v1::ListChecksResponse> history = ReadHistory(history_file_, run);
    RETURN_IF_ERROR(WithHint(WithContext("--history", history.status()),
                             "save it on that host with 'gpuferry history --format json'"));
    evidence.history = *std::move(history);
  } else if (daemon != nullptr) {
    ASSIGN_OR_RETURN(evidence.history, FetchHistory(*daemon));
  }
  if (peers_.empty()) return evidence;
  ASSIGN_OR_RETURN(const fleet::FleetDigest fleet, fleet::FleetDigest::Beside(run, peers_));
  if (fleet.hosts.size() == 1) return BadInput("--peers: there is no run of another host");
  ASSIGN_OR_RETURN(evidence.fleet, verdict.Judge(fleet));
  return evidence;
}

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
  if (!run.spec().has_check() && !request.node.given() && run.unfit_gpus().empty())
    return output::ReportOf(run);
  if (!run.spec().has_check() && run.unfit_gpus().empty())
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
