#pragma once

#include <optional>

#include "server/daemon/rpc/access.h"
#include "server/daemon/runs/run_loop.h"

namespace gpuferry {

struct DaemonOptions {
  Address listen{.host = "127.0.0.1", .port = kDefaultPort};
  std::optional<Address> metrics_listen = Address{.host = "127.0.0.1", .port = kDefaultMetricsPort};
  std::string state_dir;
  std::string log_level = "info";
  // Started by a client with --local, and gone with the last such client.
  bool is_private = false;
  // Only rescue the history, and exit.
  bool rescue = false;
  bool auto_rescue = false;
  bool no_traffic_metrics = false;
  Security security;
  RunLoop::Options runs;
};

// From the command line, the environment and the config file. Nothing if help was printed instead.
absl::StatusOr<std::optional<DaemonOptions>> ReadDaemonOptions(int argc, const char* const* argv);

}  // namespace gpuferry
