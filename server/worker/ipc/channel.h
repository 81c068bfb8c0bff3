#pragma once

#include <google/protobuf/message_lite.h>

#include <string>

#include "lib/base/files.h"

namespace gpuferry {

// The worker finds its end of the socket pair under this number.
inline constexpr int kWorkerChannelFd = 3;
// Makes the worker a sampler of traffic.
inline constexpr const char* kSampleFlag = "--sample";

// Length-prefixed messages on a stream socket. One thread may send while another receives.
class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  absl::Status Send(const google::protobuf::MessageLite& message);

  // Waits up to `timeout_ms`, or for ever if that is negative. False if no whole message came by
  // then; UNAVAILABLE once the other end has gone.
  absl::StatusOr<bool> Receive(google::protobuf::MessageLite& message, int timeout_ms);

 private:
  Fd socket_;
  std::string received_;
};

}  // namespace gpuferry
