// top and fleet top.
#include <unistd.h>

#include <future>
#include <mutex>

#include "client/commands/commands.h"
#include "client/commands/fleet_query.h"
#include "client/commands/interrupts.h"
#include "client/commands/screen.h"
#include "lib/base/clock.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

// The newest reading, from the thread that watches to the one that draws.
class LatestTraffic {
 public:
  void Set(std::optional<v1::Traffic> reading) {
    const std::lock_guard guard(mutex_);
    lost_ = !reading;
    reading_ = std::move(reading);
    since_ = SystemClock().Now();
  }

  // An old reading is never shown, since it would pass for the present.
  std::string Text(const Context& context) {
    constexpr double kStaleSeconds = 3;
    const output::Terminal terminal = output::Terminal::Of(STDOUT_FILENO);
    const std::lock_guard guard(mutex_);
    const double age = SystemClock().Now() - since_;
    if (lost_) return terminal.Wrap("", "Lost the daemon; reconnecting. Press q to quit.");
    if (!reading_) return terminal.Wrap("", "Looking at the GPUs. Press q to quit.");
    if (age > kStaleSeconds)
      return terminal.Wrap("", fmt::format("The daemon has sent nothing for {:.0f} s.", age));
    return context.format->write(output::OutputOf(*reading_), {terminal, context.details});
  }

 private:
  std::mutex mutex_;
  std::optional<v1::Traffic> reading_;
  double since_ = 0;
  bool lost_ = false;
};

absl::Status RedrawTraffic(const Context& context, connect::Connection& daemon) {
  LatestTraffic latest;
  std::future<absl::Status> watch = std::async(std::launch::async, [&] {
    const auto on_reading = [&](const v1::Traffic& reading) {
      latest.Set(reading);
      return true;
    };
    return daemon.WatchTraffic(on_reading, [&] { latest.Set(std::nullopt); });
  });
  const auto has_ended = [&] {
    return watch.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  for (Screen screen; !Interrupted() && !has_ended() && screen.ReadKey(100) != 'q';)
    screen.Draw(latest.Text(context));
  // The watch may be waiting for a host that is down, and has nothing to finish.
  if (Interrupted() || !has_ended()) ExitNow(kExitFine);
  return watch.get();
}

absl::Status StreamTraffic(const Context& context, connect::Connection& daemon) {
  const std::string_view format = context.format->name;
  bool first = true;
  const auto print = [&](const v1::Traffic& reading) {
    std::string text =
        context.format->write(output::OutputOf(reading), {context.out, context.details});
    if (!first && format == "csv") text.erase(0, text.find('\n') + 1);
    Print(!first && format == "table" ? "\n" + text : text);
    first = false;
    return true;
  };
  return daemon.WatchTraffic(print,
                             [] { PrintLine("warning", "lost the connection; reconnecting"); });
}

absl::StatusOr<int> ShowTraffic(const Context& context, bool once) {
  ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                   context.Connect(connect::ConnectPurpose::kDescribe));
  RETURN_IF_ERROR(ProblemOf(daemon->devices()));
  // Several readings would not be one JSON document.
  if (once || context.format->name == "json") {
    ASSIGN_OR_RETURN(const v1::Traffic reading, daemon->ReadTraffic());
    context.Show(output::OutputOf(reading));
  } else if (context.out.interactive && context.format == &output::DefaultFormat()) {
    CatchInterrupts();
    RETURN_IF_ERROR(RedrawTraffic(context, *daemon));
  } else {
    RETURN_IF_ERROR(StreamTraffic(context, *daemon));
  }
  return kExitFine;
}

using TrafficRow = v1::FleetTrafficRow;

absl::Status AskForTraffic(HostCall& /*call*/, connect::Connection& daemon,
                           std::vector<TrafficRow>& rows) {
  ASSIGN_OR_RETURN(const v1::Traffic reading, daemon.ReadTraffic());
  for (const v1::GpuTraffic& gpu : reading.gpus()) *rows.emplace_back().mutable_traffic() = gpu;
  return absl::OkStatus();
}

absl::StatusOr<int> ShowFleetTraffic(const Context& context, const FleetQuery& query) {
  const auto failure = [](bool /*unreachable*/) { return TrafficRow(); };
  ASSIGN_OR_RETURN(const auto hosts, Collect<TrafficRow>(context, query, AskForTraffic, failure));
  v1::FleetTraffic fleet;
  for (const std::vector<TrafficRow>& host : hosts)
    fleet.mutable_rows()->Add(host.begin(), host.end());
  std::ranges::stable_sort(*fleet.mutable_rows(), {}, [](const TrafficRow& row) {
    return std::tuple(!row.has_traffic(), -row.traffic().share(), row.traffic().state());
  });
  context.Show(output::OutputOf(fleet));
  return std::ranges::all_of(fleet.rows(), &TrafficRow::has_traffic) ? kExitFine : kExitUnreachable;
}

}  // namespace

std::vector<Command> TopCommands(const Context& context) {
  const auto once = std::make_shared<bool>();
  return {{.name = "top",
           .summary = "Show what is moving over each GPU's link now, and who uses the GPU.",
           .examples = R"(Examples:
  gpuferry top
  gpuferry --server ssh://gpu1 top --once
  gpuferry top --format jsonl > traffic.jsonl)",
           .flags = {{"--once", "", "Print one reading, and exit", Into(*once)}},
           .action = [&context, once] { return ShowTraffic(context, *once); }}};
}

Command FleetTopCommand(const Context& context) {
  const auto query = std::make_shared<FleetQuery>();
  return {.name = "top",
          .summary = "List the fullest links of every host, as they are now.",
          .flags = query->Flags(),
          .action = [&context, query] { return ShowFleetTraffic(context, *query); }};
}

}  // namespace gpuferry
