#pragma once

#include <string>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry::connect {

// The host names and IP addresses of a server certificate, in its order.
struct ServerNames {
  std::vector<std::string> now;
  // Those that only the certificate before it had.
  std::vector<std::string> dropped;
};

// Fills `folder` with a certificate authority (ca.pem, ca.key), a server and a client certificate
// that it signs (server.pem, server.key, client.pem, client.key), and two tokens (token,
// read-only-token), all of which git is told to ignore. An authority, keys and tokens that are
// there are kept, so running it again renews the two certificates without any client having to
// change. With no `names`, it takes the present certificate's, or else this host's.
absl::StatusOr<ServerNames> WriteCredentials(const std::string& folder,
                                             std::vector<std::string> names, int days);

}  // namespace gpuferry::connect
