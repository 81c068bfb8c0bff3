#pragma once

#include <memory>

#include "lib/base/files.h"
#include "lib/connect/local_socket.h"
#include "lib/connect/options.h"

namespace grpc {
class Channel;
}

namespace gpuferry::connect {

bool UsesTls(const ConnectOptions& options);

// To a TCP or Unix address, or to the `local` socket that stands for it.
absl::StatusOr<std::shared_ptr<grpc::Channel>> MakeChannel(const Address& address,
                                                           std::optional<LocalSocket> local,
                                                           const ConnectOptions& options);

// Over a socket that is already connected.
std::shared_ptr<grpc::Channel> MakeChannel(Fd socket);

// From --token-file or GPUFERRY_TOKEN; empty if there is none.
absl::StatusOr<std::string> ReadToken(const ConnectOptions& options);

}  // namespace gpuferry::connect
