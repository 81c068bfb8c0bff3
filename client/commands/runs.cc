#include <absl/time/clock.h>

#include "client/commands/commands.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/labels.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/output/runs/documents.h"

namespace gpuferry {
namespace {

constexpr uint64_t kLargestPage = 1000;

// The flags that both lists have.
template <typename Request>
struct Listing {
  Request request;
  uint64_t limit = 0;

  std::vector<Flag> Flags(uint64_t default_limit) {
    limit = default_limit;
    return {{"--limit", "N", fmt::format("The most to show, or 0 for all ({})", limit),
             Into(limit, ParseCount)},
            {"--since", "TIME", "Only from the last TIME, such as 7d",
             [this](const std::string& text) -> absl::Status {
               ASSIGN_OR_RETURN(const double seconds, ParseSeconds(text));
               request.mutable_since_time()->set_seconds(
                   std::max<int64_t>(0, absl::ToUnixSeconds(absl::Now() - absl::Seconds(seconds))));
               return absl::OkStatus();
             }}};
  }

  // Joins pages until the limit.
  template <typename Response, typename Count>
  absl::StatusOr<Response> Fetch(const Context& context, Count count) {
    ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                     context.Connect(connect::ConnectPurpose::kHistoryOnly));
    Response all;
    do {
      request.set_page_size(static_cast<uint32_t>(
          limit == 0 ? kLargestPage : std::min<uint64_t>(kLargestPage, limit - (all.*count)())));
      ASSIGN_OR_RETURN(const Response page, daemon->List(request));
      all.MergeFrom(page);
      all.set_next_page_token(page.next_page_token());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty() &&
             (limit == 0 || static_cast<uint64_t>((all.*count)()) < limit));
    if (!all.next_page_token().empty())
      fputs("there are older ones; --limit 0 shows all\n", stderr);
    return all;
  }
};

template <typename Enum, typename Request>
Setter Filter(Request& request, void (Request::*set)(Enum)) {
  return [&request, set](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(const Enum value, ParseName<Enum>(text));
    (request.*set)(value);
    return absl::OkStatus();
  };
}

Command ListCommand(const Context& context) {
  const auto listing = std::make_shared<Listing<v1::ListRunsRequest>>();
  v1::ListRunsRequest& request = listing->request;
  Command command{
      .name = "list", .summary = "List runs, newest first.", .flags = listing->Flags(20)};
  command.flags.insert(command.flags.end(),
                       {{"--state", "NAME",
                         "Only queued, running, succeeded, failed, cancelled, busy or interrupted",
                         Filter(request, &v1::ListRunsRequest::set_state)},
                        {"--experiment", "NAME", "Only this experiment",
                         Filter(request, &v1::ListRunsRequest::set_experiment)},
                        {"--recipe", "NAME", "Only this recipe",
                         [&request](const std::string& text) {
                           request.set_recipe(CleanUtf8(text));
                           return absl::OkStatus();
                         }},
                        {"--label", "KEY=VALUE", "Only with this label; repeatable",
                         [&request](const std::string& text) {
                           return AddLabel(text, *request.mutable_labels());
                         }}});
  command.action = [&context, listing]() -> absl::StatusOr<int> {
    ASSIGN_OR_RETURN(const auto list, listing->Fetch<v1::ListRunsResponse>(
                                          context, &v1::ListRunsResponse::runs_size));
    context.Show(output::OutputOf(list));
    return kExitFine;
  };
  return command;
}

Command HistoryCommand(const Context& context) {
  const auto listing = std::make_shared<Listing<v1::ListChecksRequest>>();
  const auto action = [&context, listing]() -> absl::StatusOr<int> {
    ASSIGN_OR_RETURN(const auto history, listing->Fetch<v1::ListChecksResponse>(
                                             context, &v1::ListChecksResponse::checks_size));
    context.Show(output::OutputOf(history));
    return kExitFine;
  };
  return {.name = "history",
          .summary = "Each GPU's checks over time, and what changed when it went bad.",
          .flags = listing->Flags(20'000),
          .action = action};
}

using IdAction =
    std::function<absl::StatusOr<int>(connect::Connection& daemon, const std::string& id)>;

Command OnOneRun(const Context& context, std::string name, std::string summary,
                 const IdAction& act) {
  const auto id = std::make_shared<std::string>();
  return {.name = std::move(name),
          .summary = std::move(summary),
          .flags = {{"id", "ID", "A run's id, or last", Into(*id), true}},
          .action = [&context, id, act]() -> absl::StatusOr<int> {
            RunSource source(context);
            ASSIGN_OR_RETURN(const std::string resolved, source.ResolveId(*id));
            return act(**source.connection(), resolved);
          }};
}

absl::StatusOr<int> Show(const Context& context, const std::string& id_or_file) {
  RunSource source(context);
  ASSIGN_OR_RETURN(const v1::Run run, source.Load(id_or_file));
  if (!context.format->replays_events || RunSource::IsFile(id_or_file)) {
    context.Show(output::OutputOf(run));
    if (run.has_error()) PrintError(run.error());
    if (run.has_missed_call()) {
      PrintLine("warning", "the latest call gave no run, so any result above is stale: " +
                               run.missed_call().error().message());
    }
    return kExitFine;
  }
  const auto print = [&](const v1::Event& event, const v1::Run& so_far) {
    Print(context.format->write_event(event, so_far));
    return event.sequence() < run.last_sequence() ? absl::OkStatus()
                                                  : absl::AbortedError("that is all so far");
  };
  const absl::Status status = (*source.connection())->Watch(run.id(), {.on_event = print}).status();
  if (!absl::IsAborted(status)) RETURN_IF_ERROR(status);
  return kExitFine;
}

absl::StatusOr<int> Cancel(connect::Connection& daemon, const std::string& id) {
  ASSIGN_OR_RETURN(v1::Run run, daemon.Cancel(id));
  if (!HasEnded(run.state())) {
    ASSIGN_OR_RETURN(run, daemon.Watch(id, {}));
  }
  fputs(fmt::format("run {} {} {}\n", Printable(id),
                    run.state() == v1::RUN_STATE_CANCELLED ? "is" : "had already ended as",
                    NameOf(run.state()))
            .c_str(),
        stderr);
  return kExitFine;
}

Command BaselineCommand(const Context& context) {
  const auto clear = std::make_shared<bool>();
  Command command = OnOneRun(
      context, "baseline", "Judge later checks against this run, and keep it for good.",
      [clear, &context](connect::Connection& daemon, const std::string& id) -> absl::StatusOr<int> {
        ASSIGN_OR_RETURN(const v1::Run run, daemon.SetBaseline(id, *clear));
        fputs(fmt::format("run {} is {} the {} baseline\n", Printable(id),
                          *clear ? "no longer" : "now", NameOf(ExperimentOf(run.spec())))
                  .c_str(),
              stderr);
        if (*clear) return kExitFine;
        ASSIGN_OR_RETURN(const v1::Run whole, daemon.Get(id));
        for (const std::string& line : output::WhatABaselineAccepts(whole))
          fputs(context.err.Wrap("  - ", Printable(line)).c_str(), stderr);
        return kExitFine;
      });
  command.flags.push_back({"--clear", "", "Remove the mark instead", Into(*clear)});
  return command;
}

}  // namespace

std::vector<Command> HistoryCommands(const Context& context) {
  Command runs{.name = "runs",
               .summary = "List, show, watch, cancel or delete runs.",
               .examples =
                   "Examples:\n  gpuferry runs list --state failed --since 7d\n  gpuferry runs "
                   "show last --format csv"};
  const auto shown = std::make_shared<std::string>();
  runs.subcommands = {
      ListCommand(context),
      {.name = "show",
       .summary = "Print a run as it stands.",
       .flags = {{"id", "RUN", "A run's id, last, or a saved run", Into(*shown), true}},
       .action = [&context, shown] { return Show(context, *shown); }},
      OnOneRun(context, "watch",
               "Follow a run to its end, and exit as it would have. Ctrl-C leaves it running.",
               [&context](connect::Connection& daemon, const std::string& id) {
                 return ShowRunLive(context, [&](const connect::RunListener& listener) {
                   return daemon.Watch(id, listener);
                 });
               }),
      OnOneRun(context, "cancel", "Stop a run, keeping what it measured.", Cancel),
      OnOneRun(context, "delete", "Remove an ended run from the history.",
               [](connect::Connection& daemon, const std::string& id) -> absl::StatusOr<int> {
                 RETURN_IF_ERROR(daemon.Delete(id));
                 return kExitFine;
               }),
      BaselineCommand(context),
  };
  return {runs, HistoryCommand(context)};
}

}  // namespace gpuferry
