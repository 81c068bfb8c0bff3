// Each returns commands that keep a reference to the context.
#pragma once

#include "client/commands/context.h"

namespace gpuferry {

// check, run, advise, recipes and code.
std::vector<Command> MeasuringCommands(const Context& context);
inline constexpr std::string_view kAccelerateCommand = "accelerate";
std::vector<Command> AccelerateCommands(const Context& context);
inline constexpr std::string_view kDiagnoseCommand = "diagnose";
std::vector<Command> DiagnoseCommands(const Context& context);
std::vector<Command> TopCommands(const Context& context);
// runs, with its subcommands, and history.
std::vector<Command> HistoryCommands(const Context& context);
std::vector<Command> HealthCommands(const Context& context);
std::vector<Command> CompareCommands(const Context& context);
std::vector<Command> ReportCommands(const Context& context);
std::vector<Command> ImportCommands(const Context& context);
std::vector<Command> ExportCommands(const Context& context);
std::vector<Command> FleetCommands(const Context& context);
Command FleetDevicesCommand(const Context& context);
Command FleetHealthCommand(const Context& context);
Command FleetHistoryCommand(const Context& context);
Command FleetBaselineCommand(const Context& context);
Command FleetTopCommand(const Context& context);
Command RecipesCommand(const Context& context);
Command CodeCommand(const Context& context);
// devices, setup, credentials and bridge.
std::vector<Command> MachineCommands(const Context& context);

// Returns the exit status.
int RunBandwidthTest(const Context& context, const std::vector<std::string>& arguments);

// Sets the signals, limits and variables that the client wants. The user's program would inherit
// them, so a command that runs one calls this afterwards, if at all.
void PrepareProcess();

// The whole program.
int RunClient(std::vector<std::string> arguments);

}  // namespace gpuferry
