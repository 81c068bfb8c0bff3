// Who may call what.
#pragma once

#include <absl/time/time.h>

#include <string>

#include "lib/base/address.h"
#include "server/daemon/rpc/latest_reading.h"
#include "server/daemon/rpc/local_callers.h"
#include "server/daemon/runs/caller.h"

namespace gpuferry {

// Paths of files, each empty if unused. They are read again as they change.
struct Security {
  std::string certificate;
  std::string key;
  std::string client_ca;
  std::string token_file;
  std::string read_only_token_file;
  bool insecure = false;

  bool encrypts() const { return !certificate.empty(); }
  bool has_tokens() const { return !token_file.empty() || !read_only_token_file.empty(); }
  bool authenticates() const { return has_tokens() || !client_ca.empty(); }
};

// Refuses files that would not work, and an address beyond loopback that they leave unprotected.
absl::Status CheckSecurity(const Security& security, const Address& listen);

// The function gives the earliest end of any certificate in the daemon's own file or its client
// CA's, as they are now. Nothing without TLS, or if neither can be read. It waits 250 ms at most.
std::function<std::optional<absl::Time>()> WatchCertificateExpiry(const Security& security);

enum class Right { kRead, kWrite };

// What a call comes with.
struct Credentials {
  // The value of the authorization header.
  std::string authorization;
  // With a client CA, the handshake has refused every certificate that the CA did not sign.
  bool has_certificate = false;
  std::optional<LocalUser> user;
};

// A replaced token works at once. Thread-safe.
class Authorizer {
 public:
  explicit Authorizer(Security security);

  // Says who the caller is. A reader is not looked up, so that no read waits for a directory.
  absl::StatusOr<Caller> Authorize(const Credentials& credentials, Right right);

 private:
  // Each is empty if its file is unused or unusable.
  struct Tokens {
    std::string full;
    std::string read_only;
  };

  const Security security_;
  LatestReading<Tokens> tokens_;
};

}  // namespace gpuferry
