#pragma once

#include "lib/base/file_lock.h"
#include "lib/connect/options.h"

namespace gpuferry::connect {

// A reference to the user's private daemon. The first command starts it, others with the same
// settings join it, and it stops when the last one has exited or been killed.
class LocalDaemon {
 public:
  // A command that only uses the history joins a daemon with any settings.
  static absl::StatusOr<std::unique_ptr<LocalDaemon>> Join(const ConnectOptions& options,
                                                           ConnectPurpose purpose);
  // The last to leave waits until the daemon has stopped.
  ~LocalDaemon();

  const Address& address() const { return address_; }

 private:
  LocalDaemon(std::string folder, FileLock clients, FileLock daemon)
      : folder_(std::move(folder)), clients_(std::move(clients)), daemon_(std::move(daemon)) {}

  absl::StatusOr<bool> TryJoin(const std::vector<std::string>& arguments, ConnectPurpose purpose);
  absl::Status Start(std::vector<std::string> arguments, const std::string& settings,
                     bool start_cuda);

  std::string folder_;
  FileLock clients_;
  FileLock daemon_;
  Address address_{.kind = Address::Kind::kUnix};
  bool joined_ = false;
};

// Whether a private daemon should stand in: the options ask for no particular daemon, and none is
// installed or listening here. With no private history yet, it would have nothing to show.
bool ShouldUsePrivateDaemon(const ConnectOptions& options, ConnectPurpose purpose);

}  // namespace gpuferry::connect
