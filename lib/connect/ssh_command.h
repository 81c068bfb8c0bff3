// What is particular to OpenSSH's client: its options, and the words of its errors.
#pragma once

#include "lib/connect/options.h"

namespace gpuferry::connect {

// ssh hands its command to the far user's shell. This quotes one word for it, but for a leading ~/.
std::string ShellWord(std::string_view text);

// The ssh that runs `command` on that host, whatever kind of session ssh_config asks for.
std::vector<std::string> SshRunning(const Address& address, const ConnectOptions& options,
                                    const std::string& command);
// The same for the bridge.
std::vector<std::string> SshCommand(const Address& address, const ConnectOptions& options);

struct SshComplaint {
  // The line that best says why; empty if there is none.
  std::string cause;
  // Whether a server hung up before any login, as sshd does past its MaxStartups.
  bool dropped = false;
};

// From the standard error of an ssh that failed.
SshComplaint ReadComplaint(const std::string& errors);

}  // namespace gpuferry::connect
