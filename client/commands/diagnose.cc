#include <unistd.h>

#include "client/commands/commands.h"
#include "client/commands/context.h"
#include "client/commands/interrupts.h"
#include "client/commands/spec_flags.h"
#include "client/programs/recording.h"
#include "lib/analysis/trace/diagnosis.h"
#include "lib/analysis/trace/read_trace.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry {
namespace {

struct DiagnoseRequest {
  std::vector<std::string> traces;
  RecordingOptions recording;
  // The first that was given of the flags that only a recording takes.
  std::string recording_flag;
  std::optional<uint32_t> device;
  bool offline = false;
  SpecFlags spec;
};

absl::StatusOr<uint32_t> ParseDevice(const std::string& text) {
  ASSIGN_OR_RETURN(const uint64_t number, ParseCount(text));
  if (number > UINT32_MAX) return BadInput("{} is too large", number);
  return static_cast<uint32_t>(number);
}

absl::StatusOr<int> Replay(const Context& context, const DiagnoseRequest& request,
                           const v1::RunSpec& spec, const trace::Diagnosis& diagnosis) {
  if (const double seconds = spec.replay().profile().step_seconds(); seconds > kLongestStepSeconds)
    return BadInput("a single kernel or copy takes {}, which is too long to replay",
                    FormatSeconds(seconds));
  ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                   context.Connect(connect::ConnectPurpose::kMeasure));
  CatchInterrupts();
  // A stream of events would lack the trace's findings, which the daemon never sees.
  Context whole = context;
  output::Format format = *context.format;
  format.write_event = nullptr;
  whole.format = &format;
  return ShowRunLive(whole, [&](const connect::RunListener& listener) -> absl::StatusOr<v1::Run> {
    absl::StatusOr<v1::Run> run =
        daemon->Execute(daemon->OnTracedGpu(spec, diagnosis.device, diagnosis.gpu_uuid), listener);
    if (!run.ok())
      return WithMessage(run.status(), request.spec.InTermsOfFlags(MessageOf(run.status()), spec));
    trace::AddDiagnosis(diagnosis, *run);
    return run;
  });
}

absl::StatusOr<int> Answer(const Context& context, const DiagnoseRequest& request, v1::RunSpec spec,
                           trace::Trace trace) {
  ASSIGN_OR_RETURN(const trace::Diagnosis diagnosis,
                   trace::Diagnose(std::move(trace), spec.replay(), request.device));
  const v1::Run offline = trace::OfflineRun(diagnosis);
  if (request.offline) {
    context.Show(output::OutputOf(offline));
    return ExitStatusOf(offline, context.strict);
  }
  *spec.mutable_replay() = diagnosis.replay;
  const absl::StatusOr<int> status = Replay(context, request, spec, diagnosis);
  if (status.ok()) return *status;
  // What the trace says is not lost with the replay.
  context.Show(output::OutputOf(offline));
  return WithContext("there is no replay, as with --offline", status.status());
}

absl::StatusOr<int> RunDiagnosis(const Context& context, DiagnoseRequest& request) {
  request.recording.command = context.program;
  if (request.traces.size() != (context.program.empty() ? 1 : 0)) {
    return WithHint(
        BadInput("give either one trace, or -- and a command to record"),
        "as in 'gpuferry diagnose trace.json' or 'gpuferry diagnose -- python train.py'");
  }
  ASSIGN_OR_RETURN(const v1::RunSpec spec, request.spec.Build());
  if (context.program.empty()) {
    if (!request.recording_flag.empty())
      return BadInput("{} is for recording a command, and not for a trace", request.recording_flag);
    ASSIGN_OR_RETURN(trace::Trace trace, trace::ReadTrace(request.traces[0]));
    return Answer(context, request, spec, std::move(trace));
  }
  const auto say = [](const std::string& text) {
    WriteAll(STDERR_FILENO, "gpuferry: " + Printable(text) + "\n").IgnoreError();
  };
  std::vector<std::string> inputs = FilesNamedBy(context.program);
  inputs.push_back(request.recording.cupti);
  RETURN_IF_ERROR(WithContext("--save", context.CheckOutputs({request.recording.save}, inputs)));
  ASSIGN_OR_RETURN(Recording recording, Record(request.recording, say));
  PrepareProcess();
  absl::StatusOr<int> status = recording.trace.ok()
                                   ? Answer(context, request, spec, *std::move(recording.trace))
                                   : recording.trace.status();
  if (!status.ok()) PrintError(status.status());
  int exit_status = status.ok() ? *status : ExitStatusOf(status.status());
  if (!recording.stored.ok()) {
    PrintError(recording.stored);
    exit_status = kExitRunFailed;
  }
  if (recording.trace.ok() && !recording.saved && exit_status > kExitVerdict)
    say("to try again, diagnose the recording at " + recording.folder.Keep());
  return recording.exit_status == 0 ? exit_status : recording.exit_status;
}

}  // namespace

std::vector<Command> DiagnoseCommands(const Context& context) {
  const auto request = std::make_shared<DiagnoseRequest>();
  RecordingOptions& recording = request->recording;
  std::vector<Flag> flags = {
      {"trace", "TRACE", "From PyTorch, JAX or --save, or nsys's SQLite export; or -- COMMAND...",
       Append(request->traces), /*required=*/false, /*repeated=*/true},
      {"--offline", "", "Give advice without a replay, and so with no daemon or figures",
       Into(request->offline)},
      {"--device", "N", "The GPU to look at, by the trace's number (the one that others wait for)",
       Into(request->device, ParseDevice)}};
  for (Flag flag : std::vector<Flag>{
           {"--skip", "TIME", "Start recording this long after the program starts CUDA (0)",
            Into(recording.skip_seconds, ParseSeconds)},
           {"--duration", "TIME", "Stop recording after this long; the program goes on (1m)",
            Into(recording.duration_seconds, ParseSeconds)},
           {"--save", "FILE", "Keep the recording, gzipped if FILE ends in .gz",
            Into(recording.save)},
           {"--cupti", "FILE", "The libcupti to record with (the program's, or the toolkit's)",
            Into(recording.cupti)}}) {
    flag.set = [&first = request->recording_flag, name = flag.name,
                set = flag.set](const std::string& text) {
      if (first.empty()) first = name;
      return set(text);
    };
    flags.push_back(std::move(flag));
  }
  std::ranges::move(request->spec.For(v1::EXPERIMENT_REPLAY, /*reserved=*/"--trace"),
                    std::back_inserter(flags));
  return {{.name = std::string(kDiagnoseCommand),
           .summary = "Where does your own program's time go, and what would each fix gain?",
           .examples = R"(Examples:
  gpuferry diagnose -- python train.py
  gpuferry diagnose --skip 30s --duration 5s --save train.json.gz -- python train.py
  gpuferry diagnose --offline trace.json.gz
  gpuferry --server ssh://me@gpu2 diagnose --what-if report.sqlite)",
           .flags = std::move(flags),
           .action = [&context, request] { return RunDiagnosis(context, *request); }}};
}

}  // namespace gpuferry
