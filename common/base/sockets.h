#pragma once

#include <string>
#include <vector>

#include "common/base/address.h"
#include "common/base/files.h"

namespace gpuferry {

// A plain connection to a TCP or Unix address.
absl::StatusOr<Fd> Connect(const Address& address);

// Every IP address of a name, sorted and as text: its IPv4 ones, or if there are none its IPv6.
absl::StatusOr<std::vector<std::string>> ResolveName(const std::string& name);

}  // namespace gpuferry
