#include "client/commands/context.h"
#include "client/commands/interrupts.h"
#include "lib/model/cases.h"
#include "lib/output/text/progress.h"

namespace gpuferry {
namespace {

void ShowProgress(const v1::Event& event, const v1::Run& run, output::ProgressBar& bar) {
  if (event.has_waiting()) {
    bar.Say("waiting: " + event.waiting().reason());
  } else if (event.has_started()) {
    bar.Update(std::nullopt, "starting");
  } else if (event.has_plan()) {
    bar.Update(0, "measuring");
  } else if (event.has_measurement()) {
    bar.Update(event.progress(),
               fmt::format("{}/{}  {}", run.measurement_count(),
                           std::max(run.measurement_count(), run.plan().measurements()),
                           DescribeCase(event.measurement())));
  }
}

}  // namespace

absl::StatusOr<int> ShowRunLive(
    const Context& context,
    const std::function<absl::StatusOr<v1::Run>(const connect::RunListener&)>& follow) {
  output::ProgressBar bar(context.err);
  const auto write_event = context.format->write_event;
  bool cancelling = false;
  connect::RunListener listener;
  listener.on_event = [&](const v1::Event& event, const v1::Run& run) {
    if (write_event != nullptr) {
      if (context.out.interactive) bar.Clear();
      Print(write_event(event, run));
    }
    ShowProgress(event, run, bar);
    return absl::OkStatus();
  };
  listener.should_cancel = [&] {
    if (Interrupted() && !std::exchange(cancelling, true))
      bar.Say("cancelling; press Ctrl-C again to leave without waiting");
    bar.Redraw();
    return cancelling;
  };
  listener.on_notice = [&](const std::string& text) { bar.Say(text); };

  ASSIGN_OR_RETURN(const v1::Run run, follow(listener));
  bar.Clear();
  if (write_event == nullptr) context.Show(output::OutputOf(run));
  if (run.has_error()) PrintError(run.error());
  return ExitStatusOf(run, context.strict);
}

}  // namespace gpuferry
