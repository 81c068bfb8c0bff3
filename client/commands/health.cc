#include "lib/output/runs/health.h"

#include <algorithm>

#include "client/commands/commands.h"
#include "client/commands/interrupts.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/checks.h"
#include "lib/model/health_summary.h"
#include "lib/model/labels.h"

namespace gpuferry {
namespace {

// Its callers are other programs' health checks, which have short timeouts of their own.
constexpr double kAnswerSeconds = 2;
// Long enough for another check to end, and no longer.
constexpr double kMostWaitSeconds = 1.5;

constexpr std::string_view kHealthExamples =
    R"(Exit status: 0 fit, 1 unfit, 3 unknown. A GPU is unfit once it has failed twice with no pass between,
and until it passes. One that has moved wrong data is unfit until --clear, which exits 0 when it is done.

Examples:
  gpuferry health
  gpuferry health --refresh --label after-job=17
  gpuferry health --clear --gpu 3)";

struct HealthRequest {
  bool refresh = false;
  bool clear = false;
  std::optional<double> seconds;
  // Its GPUs and labels.
  v1::RunSpec spec;
};

// Checks that give way to every job and to every other run.
class Refresh {
 public:
  Refresh(connect::Connection& daemon, double deadline) : daemon_(daemon), deadline_(deadline) {}

  // Only the request's own fault is an error: after any other, the daemon still answers.
  absl::Status Run(v1::RunSpec spec) {
    spec.mutable_check();
    spec.set_when_busy(v1::WHEN_BUSY_YIELD);
    if (spec.gpus().empty() && !ChooseSharedGpus(spec)) return absl::OkStatus();
    absl::Status status = Check(spec);
    if (status.ok()) status = ConfirmSuspects(spec);
    if (absl::IsInvalidArgument(status)) return status;
    if (!status.ok()) PrintLine("warning", "no new check: " + MessageOf(status));
    return absl::OkStatus();
  }

 private:
  // In exclusive-process mode, a job that starts during a check fails. False if that leaves no GPU.
  bool ChooseSharedGpus(v1::RunSpec& spec) const {
    const auto& gpus = daemon_.devices().environment().devices();
    if (std::ranges::none_of(gpus, &v1::Device::exclusive_process)) return true;
    for (const v1::Device& gpu : gpus) {
      if (IsLost(gpu) || (!gpu.exclusive_process() && !gpu.has_problem()))
        spec.add_gpus(std::to_string(gpu.index()));
    }
    return !spec.gpus().empty();
  }

  // With the same GPUs, since one may have failed against its siblings.
  absl::Status ConfirmSuspects(const v1::RunSpec& spec) {
    ASSIGN_OR_RETURN(const v1::Health health, daemon_.GetHealth());
    const bool suspect = std::ranges::any_of(health.gpus(), &v1::GpuHealth::suspect);
    return suspect && !Interrupted() ? Check(spec) : absl::OkStatus();
  }

  absl::Status Check(const v1::RunSpec& spec) {
    double give_up_at = deadline_;
    connect::RunListener listener;
    listener.on_event = [&](const v1::Event& event, const v1::Run& /*so_far*/) {
      give_up_at = event.has_waiting()
                       ? std::min(give_up_at, SystemClock().Now() + kMostWaitSeconds)
                       : deadline_;
      return absl::OkStatus();
    };
    listener.should_cancel = [&] { return Interrupted() || SystemClock().Now() > give_up_at; };
    CatchInterrupts();
    ASSIGN_OR_RETURN(const v1::Run run, daemon_.Execute(spec, listener));
    if (run.state() != v1::RUN_STATE_CANCELLED) return absl::OkStatus();
    if (Interrupted()) return absl::CancelledError("interrupted");
    return absl::CancelledError(SystemClock().Now() < deadline_
                                    ? "other runs are ahead of it"
                                    : "it did not end within --timeout");
  }

  connect::Connection& daemon_;
  const double deadline_;
};

absl::StatusOr<v1::Health> AskDaemon(connect::ConnectOptions options,
                                     const HealthRequest& request) {
  const double deadline =
      SystemClock().Now() + request.seconds.value_or(request.refresh ? 15 : kAnswerSeconds);
  const bool over_ssh = options.server && options.server->kind == Address::Kind::kSsh;
  if (!over_ssh) {
    options.connect_seconds = std::min(
        options.connect_seconds, request.refresh ? kAnswerSeconds : deadline - SystemClock().Now());
  }
  options.reconnect_seconds = 0;
  if (request.refresh)
    options.out_of_time = [deadline] { return Interrupted() || SystemClock().Now() > deadline; };
  ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                   connect::Connection::Open(options, connect::ConnectPurpose::kDescribe));
  if (request.refresh) RETURN_IF_ERROR(Refresh(*daemon, deadline).Run(request.spec));
  return daemon->GetHealth();
}

absl::Status ClearFaults(const Context& context, const HealthRequest& request) {
  ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                   ConnectTo(context.connect, connect::ConnectPurpose::kDescribe));
  v1::ClearHealthRequest clear;
  *clear.mutable_gpus() = request.spec.gpus();
  ASSIGN_OR_RETURN(const v1::ClearHealthResponse answer, daemon->ClearHealth(clear));
  fputs(answer.cleared().empty()
            ? "There was nothing to clear.\n"
            : ("Cleared " + output::CausesByGpu(answer.cleared()) + ".\n").c_str(),
        stderr);
  return absl::OkStatus();
}

absl::StatusOr<int> ShowHealth(const Context& context, const HealthRequest& request) {
  if (!request.refresh && !request.spec.labels().empty())
    return BadInput("--label is for --refresh");
  if (!request.refresh && !request.clear && !request.spec.gpus().empty())
    return BadInput("--gpu is for --refresh and --clear");
  if (request.seconds.value_or(1) <= 0) return BadInput("--timeout: it must be above 0");
  if (request.clear) RETURN_IF_ERROR(ClearFaults(context, request));
  const absl::StatusOr<v1::Health> answer = AskDaemon(context.connect, request);
  if (absl::IsInvalidArgument(answer.status())) return answer.status();
  const v1::Health health = answer.value_or(UnknownHealth(MessageOf(answer.status())));
  if (context.format == &output::DefaultFormat()) {
    Print(Printable(health.summary()) + "\n");
  } else {
    context.Show(output::OutputOf(health));
  }
  if (context.details && !answer.ok()) PrintError(answer.status());
  if (health.fitness() == v1::FITNESS_FIT || (request.clear && !request.refresh)) return kExitFine;
  return health.fitness() == v1::FITNESS_UNFIT ? kExitVerdict : kExitUnreachable;
}

}  // namespace

std::vector<Command> HealthCommands(const Context& context) {
  const auto request = std::make_shared<HealthRequest>();
  const Setter add_gpus = [request](const std::string& text) {
    for (const std::string& gpu : Split(text, ',')) request->spec.add_gpus(CleanUtf8(gpu));
    return absl::OkStatus();
  };
  const Setter add_label = [request](const std::string& text) {
    return AddLabel(text, *request->spec.mutable_labels());
  };
  return {{.name = "health",
           .summary = "Say in one line whether the node should take jobs.",
           .examples = std::string(kHealthExamples),
           .flags =
               {{"--refresh", "",
                 "First check the idle GPUs, and confirm a failure. It waits for no job or queue",
                 Into(request->refresh)},
                {"--clear", "",
                 "As an operator, say that a fault is mended, or that a missing card was taken out",
                 Into(request->clear)},
                {"--gpu", "LIST",
                 "The GPUs to clear or refresh (all; but a refresh spares exclusive-process ones)",
                 add_gpus},
                {"--label", "KEY=VALUE", "A note to store with those checks; repeatable", add_label,
                 false, true},
                {"--timeout", "TIME", "Give up after this long (2s; with --refresh, 15s)",
                 Into(request->seconds, ParseSeconds)}},
           .action = [&context, request] { return ShowHealth(context, *request); }}};
}

}  // namespace gpuferry
