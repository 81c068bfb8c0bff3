#include <cstdio>

#include "lib/base/files.h"
#include "lib/model/errors.h"
#include "server/daemon/daemon.h"

int main(int argc, char** argv) {
  gpuferry::GuardStandardStreams();
  const auto options = gpuferry::ReadDaemonOptions(argc, argv);
  absl::Status status = options.status();
  if (const auto& chosen = options.value_or(std::nullopt)) status = gpuferry::RunDaemon(*chosen);
  if (status.ok()) return 0;
  fputs(("error: " + gpuferry::ErrorText(status) + "\n").c_str(), stderr);
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
