#include "lib/model/times.h"

#include <absl/time/time.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <cmath>

#include "lib/base/clock.h"

namespace gpuferry {

std::string FormatTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%SZ", absl::FromUnixSeconds(time.seconds()),
                          absl::UTCTimeZone());
}

std::string FormatRfc3339(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(time.seconds()),
                          absl::UTCTimeZone());
}

google::protobuf::Timestamp TimestampNow() {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(
      absl::ToUnixMicros(SystemClock().WallTime()));
}

double UnixSeconds(const google::protobuf::Timestamp& time) {
  return static_cast<double>(time.seconds()) + time.nanos() / 1e9;
}

std::optional<double> AgeOf(const google::protobuf::Timestamp& time, double unix_now) {
  const double age = std::floor(unix_now) - static_cast<double>(time.seconds());
  return age < -kMostSkewSeconds ? std::nullopt : std::optional(std::max(0.0, age));
}

}  // namespace gpuferry
