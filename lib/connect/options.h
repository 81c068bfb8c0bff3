#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/address.h"

namespace gpuferry::connect {

class LoginPacer;

// What a command wants of a daemon. It decides how a private one is started and shared.
enum class ConnectPurpose { kMeasure, kDescribe, kHistoryOnly };

// How to reach a daemon.
struct ConnectOptions {
  // Unset: the default address, unless `local`.
  std::optional<Address> server;
  bool local = false;
  // For a private daemon.
  std::string simulate;
  std::string data_dir;

  bool tls = false;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_name;
  std::string token_file;
  bool insecure = false;

  std::vector<std::string> ssh_command = {"ssh"};
  std::string remote_program = "gpuferry";
  // Whether ssh may ask questions, and print to standard error.
  bool ssh_interactive = true;
  // Optional, and not owned. Shared by the connections that are made at the same time.
  LoginPacer* ssh_logins = nullptr;

  // False where the caller names the daemon, so that many hosts can share one error message.
  bool address_in_errors = true;

  double connect_seconds = 10;
  double reconnect_seconds = 60;
  // Optional, and called from other threads. While it returns true, a second of silence from the
  // daemon ends every call, and the connection is not made again.
  std::function<bool()> out_of_time;
};

}  // namespace gpuferry::connect
