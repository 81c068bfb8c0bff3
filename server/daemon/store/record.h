// A message as the history stores it. SQLite notices damage to its own structures, but not to the
// values in them, so each record starts with a checksum.
#pragma once

#include <google/protobuf/message_lite.h>

#include <optional>
#include <string>
#include <string_view>

#include "lib/model/upgrade.h"

namespace gpuferry {

std::string ToRecord(const google::protobuf::MessageLite& message);

bool MatchesChecksum(std::string_view record);

// False if the record is damaged.
bool ParseRecord(std::string_view record, google::protobuf::MessageLite& message);
// The same for a record of any format. In format 1, it may have no checksum.
bool ParseOldRecord(std::string_view record, google::protobuf::MessageLite& message);

// A record of any format, as it would be written now. Absent if it is damaged.
template <typename Message>
std::optional<std::string> UpgradedRecord(std::string_view record) {
  Message message;
  if (!ParseOldRecord(record, message)) return std::nullopt;
  Upgrade(message);
  return ToRecord(message);
}

}  // namespace gpuferry
