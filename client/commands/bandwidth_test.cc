#include "lib/output/formats/bandwidth_test.h"

#include "client/commands/commands.h"
#include "client/commands/interrupts.h"

namespace gpuferry {
namespace {

// The host as the original would see it. Only the daemon knows what CUDA_VISIBLE_DEVICES means.
absl::StatusOr<v1::Environment> VisibleHost(connect::Connection& daemon,
                                            const import::BandwidthTestOptions& options) {
  const v1::Environment& host = daemon.devices().environment();
  v1::RunSpec spec = daemon.OnOwnGpus(options.Specs({}).front());
  if (spec.gpus().empty()) return host;
  spec.add_gpus("all");
  ASSIGN_OR_RETURN(const v1::Run resolved, daemon.Create(spec, /*validate_only=*/true));
  v1::Environment visible;
  for (const std::string& number : resolved.spec().gpus()) {
    for (const v1::Device& gpu : host.devices()) {
      if (std::to_string(gpu.index()) == number) *visible.add_devices() = gpu;
    }
  }
  return visible;
}

absl::Status Measure(const Context& context, const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const import::BandwidthTestOptions options,
                   import::BandwidthTestOptions::Parse(arguments));
  if (options.help) {
    Print(output::BandwidthTestHelp());
    return absl::OkStatus();
  }
  // The original needs no daemon, so neither does this.
  connect::ConnectOptions connect = context.connect;
  connect.local = connect.local || !connect.server;
  ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                   connect::Connection::Open(connect, connect::ConnectPurpose::kMeasure));
  ASSIGN_OR_RETURN(const v1::Environment host, VisibleHost(*daemon, options));
  std::string announcement;
  const std::vector<v1::Device> gpus = output::ChooseGpus(options, host, announcement);
  Print(announcement);
  CatchInterrupts();
  std::vector<v1::Run> runs;
  for (const v1::RunSpec& spec : options.Specs(gpus)) {
    ASSIGN_OR_RETURN(runs.emplace_back(), daemon->Execute(spec, {.should_cancel = Interrupted}));
    if (runs.back().state() != v1::RUN_STATE_SUCCEEDED)
      return absl::AbortedError(runs.back().error().message());
  }
  Print(output::BandwidthTestResults(options, runs, gpus.size()));
  return absl::OkStatus();
}

}  // namespace

int RunBandwidthTest(const Context& context, const std::vector<std::string>& arguments) {
  Print(output::kBandwidthTestOpening);
  const absl::Status status = Measure(context, arguments);
  if (!status.ok()) PrintError(status);
  Print(output::BandwidthTestClosing(status.ok()));
  return status.ok() ? 0 : 1;
}

}  // namespace gpuferry
