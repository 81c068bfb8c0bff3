#include "client/commands/context.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "client/commands/interrupts.h"
#include "lib/analysis/trace/diagnosis.h"
#include "lib/analysis/trace/read_trace.h"
#include "lib/base/files.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/connect/local_daemon.h"
#include "lib/model/checks.h"
#include "lib/model/json.h"
#include "lib/output/html/html.h"
#include "lib/output/runs/run_summary.h"
#include "lib/saved/saved_runs.h"

namespace gpuferry {
namespace {

std::string& MessagesFile() {
  static std::string path;
  return path;
}

// python/gpuferry/_command.py reads these files.
absl::Status WriteEveryForm(const output::Output& output, const std::string& folder) {
  RETURN_IF_ERROR(WriteFile(fmt::format("{}/{}.json", folder, output.whole.GetDescriptor()->name()),
                            ToJson(output.whole, JsonLayout::kOneLine)));
  if (!output.document) return absl::OkStatus();
  const auto write_text = output::DefaultFormat().write;
  RETURN_IF_ERROR(WriteFile(folder + "/answer.txt", write_text(output, {})));
  RETURN_IF_ERROR(WriteFile(folder + "/details.txt", write_text(output, {.details = true})));
  return WriteFile(folder + "/answer.html",
                   output::RenderHtmlFragment(output.document({.plots = true})));
}

}  // namespace

void PrintLine(std::string_view label, const std::string& text) {
  if (text.empty()) return;
  const std::string line = fmt::format("{}: {}\n", label, Printable(text));
  fputs(line.c_str(), stderr);
  if (!MessagesFile().empty()) std::ofstream(MessagesFile(), std::ios::app) << line;
}

absl::StatusOr<std::string> UseResultDir(const std::string& folder) {
  MessagesFile() = folder + "/messages.txt";
  return folder;
}

ExitStatus ExitStatusOf(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kOutOfRange:
      return kExitBadInput;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kResourceExhausted:
      return kExitUnreachable;
    default:
      return kExitRunFailed;
  }
}

ExitStatus ExitStatusOf(const v1::Run& run, bool strict) {
  if (run.state() == v1::RUN_STATE_BUSY &&
      (run.verdict() == v1::VERDICT_FAIL || std::ranges::any_of(run.findings(), IsUnmetDemand)))
    return kExitVerdict;
  if (run.state() == v1::RUN_STATE_BUSY && (run.measurements().empty() || run.spec().has_check()))
    return kExitBusy;
  if (run.error().reason() == v1::ERROR_REASON_PERMISSION_DENIED) return kExitUnreachable;
  if (run.state() != v1::RUN_STATE_SUCCEEDED) return kExitRunFailed;
  const auto counts = [&](const v1::Finding& finding) {
    return finding.severity() >= (strict ? v1::SEVERITY_WARNING : v1::SEVERITY_FAILURE);
  };
  return std::ranges::any_of(run.findings(), counts) ? kExitVerdict : kExitFine;
}

void Print(const std::string& text) {
  const absl::Status status = WriteAll(STDOUT_FILENO, text);
  if (status.ok()) return;
  if (errno != EPIPE)
    PrintError(WithContext("cannot print the results", status));  // A closed pipe needs no word.
  ExitNow(kExitRunFailed);
}

void PrintError(const absl::Status& error) {
  PrintLine("error", MessageOf(error));
  PrintLine("hint", HintOf(error));
}

void PrintError(const v1::RunError& error) {
  PrintLine("error", error.message());
  PrintLine("fault", output::DescribeFault(error.fault()));
  PrintLine("hint", error.hint());
}

absl::StatusOr<std::unique_ptr<connect::Connection>> Context::Connect(
    connect::ConnectPurpose purpose) const {
  connect::ConnectOptions options = connect;
  options.local = options.local || connect::ShouldUsePrivateDaemon(options, purpose);
  return ConnectTo(options, purpose);
}

absl::StatusOr<std::unique_ptr<connect::Connection>> ConnectTo(
    const connect::ConnectOptions& options, connect::ConnectPurpose purpose) {
  ASSIGN_OR_RETURN(std::unique_ptr<connect::Connection> daemon,
                   connect::Connection::Open(options, purpose));
  PrintLine("warning", daemon->devices().history().message());
  PrintLine("hint", daemon->devices().history().hint());
  return daemon;
}

absl::Status Context::CheckOutputs(const std::vector<std::string>& outputs,
                                   std::vector<std::string> inputs) const {
  inputs.insert(inputs.end(),
                {config, connect.token_file, connect.tls_ca, connect.tls_cert, connect.tls_key});
  return gpuferry::CheckOutputs(outputs, inputs);
}

void Context::Show(const output::Output& output) const {
  if (result_dir.empty())
    return Print(format->write(output, {out, details, plot.value_or(out.interactive)}));
  const absl::Status status = WriteEveryForm(output, result_dir);
  if (status.ok()) return;
  PrintError(WithContext("--result-dir", status));
  ExitNow(kExitRunFailed);
}

absl::StatusOr<connect::Connection*> RunSource::connection() {
  if (connection_ == nullptr) {
    ASSIGN_OR_RETURN(connection_, context_.Connect(connect::ConnectPurpose::kHistoryOnly));
  }
  return connection_.get();
}

absl::StatusOr<std::string> RunSource::ResolveId(const std::string& id) {
  ASSIGN_OR_RETURN(connect::Connection * daemon, connection());
  if (id != "last") return id;
  v1::ListRunsRequest request;
  request.set_page_size(1);
  ASSIGN_OR_RETURN(const v1::ListRunsResponse newest, daemon->List(request));
  if (newest.runs().empty()) return absl::NotFoundError("there is no run yet");
  return newest.runs(0).id();
}

bool RunSource::IsFile(const std::string& id_or_file) {
  std::error_code error;
  return id_or_file == "-" || id_or_file.find_first_of("./") != std::string::npos ||
         std::filesystem::exists(id_or_file, error);
}

std::vector<std::string> RunSource::FilesOf(const std::vector<std::string>& names) {
  std::vector<std::string> files;
  for (const std::string& name : names) {
    if (!IsFile(name)) continue;
    std::ranges::move(saved::SavedRunFiles({name}).value_or(std::vector<std::string>()),
                      std::back_inserter(files));
  }
  return files;
}

absl::StatusOr<v1::Run> RunSource::Load(const std::string& id_or_file) {
  if (trace::IsTrace(id_or_file)) {
    ASSIGN_OR_RETURN(const trace::Diagnosis diagnosis, trace::DiagnoseFile(id_or_file));
    return trace::OfflineRun(diagnosis);
  }
  if (IsFile(id_or_file)) return saved::ReadSavedRun(id_or_file);
  const absl::StatusOr<std::string> id = ResolveId(id_or_file);
  absl::StatusOr<v1::Run> run = id.ok() ? connection_->Get(*id) : id.status();
  // A mistyped folder ends up here too.
  if (!run.ok() && id_or_file != "last")
    return WithContext(fmt::format("{} is no file or folder here", Quoted(id_or_file)),
                       run.status());
  return run;
}

}  // namespace gpuferry
