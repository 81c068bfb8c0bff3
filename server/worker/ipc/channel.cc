#include "server/worker/ipc/channel.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace gpuferry {

absl::Status Channel::Send(const google::protobuf::MessageLite& message) {
  std::string frame(sizeof(uint32_t), '\0');
  if (!message.AppendToString(&frame)) return absl::InternalError("a message is too large to send");
  const auto length = static_cast<uint32_t>(frame.size() - sizeof(uint32_t));
  std::memcpy(frame.data(), &length, sizeof length);
  return WriteAll(socket_.get(), frame);
}

absl::StatusOr<bool> Channel::Receive(google::protobuf::MessageLite& message, int timeout_ms) {
  for (;;) {
    uint32_t length = 0;
    if (received_.size() >= sizeof length) std::memcpy(&length, received_.data(), sizeof length);
    if (received_.size() >= sizeof length + length) {
      const bool parsed =
          message.ParseFromArray(received_.data() + sizeof length, static_cast<int>(length));
      received_.erase(0, sizeof length + length);
      if (!parsed) return absl::UnavailableError("a message could not be read");
      return true;
    }
    pollfd waiting{.fd = socket_.get(), .events = POLLIN};
    if (poll(&waiting, 1, timeout_ms) <= 0) return false;
    std::array<char, 16384> block{};
    const ssize_t got = read(socket_.get(), block.data(), block.size());
    if (got <= 0) return absl::UnavailableError("the other end has gone");
    received_.append(block.data(), got);
  }
}

}  // namespace gpuferry
