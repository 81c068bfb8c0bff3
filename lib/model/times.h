#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <optional>
#include <string>

namespace gpuferry {

// How far two good clocks can differ.
inline constexpr double kMostSkewSeconds = 300;

// "2026-01-31 12:00:00Z".
std::string FormatTime(const google::protobuf::Timestamp& time);
// "2026-01-31T12:00:00Z". Whole seconds, so that a reader that infers the format from a table's
// first row fits every row.
std::string FormatRfc3339(const google::protobuf::Timestamp& time);

// Whole seconds from `time` to `unix_now`. Unknown if that time lies further ahead than two good
// clocks can differ, since then one of them is wrong.
std::optional<double> AgeOf(const google::protobuf::Timestamp& time, double unix_now);

// By the wall clock, to the microsecond.
google::protobuf::Timestamp TimestampNow();

double UnixSeconds(const google::protobuf::Timestamp& time);

}  // namespace gpuferry
