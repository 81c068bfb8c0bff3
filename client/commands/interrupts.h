// Ctrl-C, SIGTERM and SIGHUP, and ending the program at once.
#pragma once

namespace gpuferry {

// From here on, those signals remove the temporary files before they end the program.
void CleanUpOnSignals();

// From here on, the first Ctrl-C or SIGTERM only sets Interrupted(), and a second ends the program.
void CatchInterrupts();
bool Interrupted();

// For a command that stands in for a program with fewer exit statuses.
void LimitExitStatus(int highest);
// Removes the temporary files, and runs no destructor.
[[noreturn]] void ExitNow(int status);
int WithinExitLimit(int status);

}  // namespace gpuferry
