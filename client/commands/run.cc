#include "client/commands/commands.h"
#include "client/commands/context.h"
#include "client/commands/interrupts.h"
#include "client/commands/spec_flags.h"
#include "lib/model/json.h"
#include "lib/model/names.h"

namespace gpuferry {
namespace {

struct RunRequest {
  SpecFlags spec;
  bool detach = false;
  bool print_spec = false;
  bool dry_run = false;
};

absl::StatusOr<int> Submit(const Context& context, const RunRequest& request,
                           const v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                   context.Connect(connect::ConnectPurpose::kMeasure));
  if (request.detach && daemon->is_private()) {
    return WithHint(
        BadInput("--detach needs a daemon that stays, and a private one ends with this command"),
        "start gpuferryd there, or leave --detach out");
  }
  if (request.dry_run || request.detach) {
    ASSIGN_OR_RETURN(const v1::Run run, daemon->Create(daemon->OnOwnGpus(spec), request.dry_run));
    Print(request.dry_run ? ToJson(run.spec(), JsonLayout::kIndented) : run.id() + "\n");
    return kExitFine;
  }
  CatchInterrupts();
  return ShowRunLive(context, [&](const connect::RunListener& listener) {
    return daemon->Execute(daemon->OnOwnGpus(spec), listener);
  });
}

absl::StatusOr<int> StartRun(const Context& context, const RunRequest& request) {
  ASSIGN_OR_RETURN(const v1::RunSpec spec, request.spec.Build());
  if (request.print_spec) {
    Print(ToJson(spec, JsonLayout::kIndented));
    return kExitFine;
  }
  RETURN_IF_ERROR(request.spec.CheckComplete(spec));
  const absl::StatusOr<int> outcome = Submit(context, request, spec);
  if (outcome.ok()) return *outcome;
  return WithMessage(outcome.status(),
                     request.spec.InTermsOfFlags(MessageOf(outcome.status()), spec));
}

// An unspecified `experiment` leaves the choice to the user.
Command RunCommand(const Context& context, v1::Experiment experiment, std::string summary,
                   std::string examples) {
  const auto request = std::make_shared<RunRequest>();

  Command command{.name = experiment == v1::EXPERIMENT_UNSPECIFIED ? "run" : NameOf(experiment),
                  .summary = std::move(summary),
                  .examples = std::move(examples),
                  .flags = request->spec.For(experiment),
                  .action = [&context, request] { return StartRun(context, *request); }};
  command.flags.insert(
      command.flags.end(),
      {{"--detach", "", "Print the run's id and leave it running", Into(request->detach)},
       {"--print-spec", "", "Print the spec, to edit and pass to --spec, and stop",
        Into(request->print_spec)},
       {"--dry-run", "", "The same after the daemon has checked it and filled in every default",
        Into(request->dry_run)}});
  if (experiment == v1::EXPERIMENT_UNSPECIFIED) request->spec.AddTopics(command);
  return command;
}

}  // namespace

std::vector<Command> MeasuringCommands(const Context& context) {
  return {
      RunCommand(context, v1::EXPERIMENT_CHECK,
                 "Is each GPU's link as fast as it should be? Takes about a second.",
                 R"(Examples:
  gpuferry --local check
  gpuferry check --min-h2d 20GB/s --when-busy skip)"),
      RunCommand(context, v1::EXPERIMENT_UNSPECIFIED, "Run an experiment or a recipe.",
                 R"('gpuferry run WHAT --help' has that one's own options.

Examples:
  gpuferry run transfer --sizes 1KiB..1GiB --direction h2d,d2h,duplex --memory pinned,pageable
  gpuferry run overlap --chunks 1..64 --kernel 3ms
  gpuferry run matmul-overlap --print-spec > spec.json && gpuferry run --spec spec.json)"),
      RunCommand(context, v1::EXPERIMENT_ADVISE, "Which way should your own job move its data?",
                 R"(Examples:
  gpuferry advise --in 200MB --out 50MB --kernel 8ms
  gpuferry advise --in 1GB --out 4kB --kernel 20ms --repeats 100 --no-split
  gpuferry advise --in 100MB --out 100MB --kernel 5ms --framework pytorch --loop)"),
      RecipesCommand(context),
      CodeCommand(context),
  };
}

}  // namespace gpuferry
