#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <string>

namespace gpuferry {

// "2026-01-31 12:00:00Z".
std::string FormatTime(const google::protobuf::Timestamp& time);

}  // namespace gpuferry
