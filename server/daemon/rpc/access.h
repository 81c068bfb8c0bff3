// Who may call what.
#pragma once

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

// Each is empty if its file is unused or unusable.
struct Tokens {
  std::string full;
  std::string read_only;
};

Tokens ReadTokens(const Security& security);

enum class Right { kRead, kWrite };

struct Caller {
  // The value of the authorization header.
  std::string authorization;
  bool has_verified_certificate = false;
};

absl::Status Authorize(const Security& security, const Tokens& tokens, const Caller& caller,
                       Right right);

}  // namespace gpuferry
