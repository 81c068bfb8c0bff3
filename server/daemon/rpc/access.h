// Who may call what.
#pragma once

#include <future>
#include <mutex>
#include <string>

#include "lib/base/address.h"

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

enum class Right { kRead, kWrite };

struct Caller {
  // The value of the authorization header.
  std::string authorization;
  // With a client CA, the handshake has refused every certificate that the CA did not sign.
  bool has_certificate = false;
};

// Reads the tokens again for each call, so that a replaced one works at once. While their disk is
// slow, calls go on with the last reading. Thread-safe.
class Authorizer {
 public:
  explicit Authorizer(Security security)
      : security_(std::move(security)), latest_(ReadTokens(security_)) {}

  absl::Status Authorize(const Caller& caller, Right right);

 private:
  // Each is empty if its file is unused or unusable.
  struct Tokens {
    std::string full;
    std::string read_only;
  };

  static Tokens ReadTokens(const Security& security);
  Tokens CurrentTokens();

  const Security security_;
  std::mutex mutex_;
  Tokens latest_;
  std::future<Tokens> reading_;
  std::chrono::steady_clock::time_point wait_until_;
};

}  // namespace gpuferry
