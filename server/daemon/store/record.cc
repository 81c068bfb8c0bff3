#include "server/daemon/store/record.h"

#include <zlib.h>

namespace gpuferry {
namespace {

// The tag of field 2047 as a fixed32. No message has that field, so a parser skips it.
constexpr std::string_view kChecksumTag = "\xFD\x7F";
constexpr size_t kPrefixBytes = kChecksumTag.size() + 4;

std::string PrefixFor(std::string_view body) {
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  std::string prefix(kChecksumTag);
  for (const int shift : {0, 8, 16, 24}) prefix += static_cast<char>(checksum >> shift);
  return prefix;
}

}  // namespace

std::string ToRecord(const google::protobuf::MessageLite& message) {
  const std::string body = message.SerializeAsString();
  return PrefixFor(body) + body;
}

bool MatchesChecksum(std::string_view record) {
  return record.size() >= kPrefixBytes &&
         record.starts_with(PrefixFor(record.substr(kPrefixBytes)));
}

bool ParseRecord(std::string_view record, google::protobuf::MessageLite& message) {
  return MatchesChecksum(record) &&
         message.ParseFromArray(record.data() + kPrefixBytes,
                                static_cast<int>(record.size() - kPrefixBytes));
}

bool ParseOldRecord(std::string_view record, google::protobuf::MessageLite& message) {
  if (record.starts_with(kChecksumTag)) return ParseRecord(record, message);
  // A zeroed overflow page leaves a longer tail of zeros, which would parse within a string.
  constexpr size_t kMostTrailingZeros = 400;
  return !record.empty() &&
         record.size() - (record.find_last_not_of('\0') + 1) <= kMostTrailingZeros &&
         message.ParseFromArray(record.data(), static_cast<int>(record.size()));
}

}  // namespace gpuferry
