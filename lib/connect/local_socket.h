// Reaching a daemon on this machine so that it knows its caller, and the caller knows whose it is.
#pragma once

#include "lib/base/address.h"
#include "lib/base/files.h"

namespace gpuferry::connect {

// Whether systemd has the daemon's unit, running or not. GPUFERRY_UNIT_DIR says where to look.
bool ServiceIsInstalled();

struct LocalSocket {
  // In the abstract namespace.
  std::string name;
  Fd connection;
};

// The socket that the daemon at a loopback address has beside its port, or nothing if the port is
// the way. Any user can take a free port, so the installed service's address is an error unless
// root, the user gpuferry or the caller listens there. With `tls`, the certificate decides that.
absl::StatusOr<std::optional<LocalSocket>> FindLocalSocket(const Address& address, bool tls);

}  // namespace gpuferry::connect
