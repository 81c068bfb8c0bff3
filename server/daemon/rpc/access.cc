#include "server/daemon/rpc/access.h"

#include <absl/strings/ascii.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>
#include <thread>

#include "lib/base/files.h"
#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr size_t kShortestToken = 16;
constexpr uint64_t kLargestTokenFile = 65536;

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kLargestTokenFile));
  std::string token = Trim(DecodeText(text));
  if (token.size() < kShortestToken || Printable(token) != token) {
    return WithHint(
        BadInput("{} must hold one token of at least {} characters", Quoted(path), kShortestToken),
        "'gpuferry credentials' makes one");
  }
  return token;
}

// Compares in constant time.
bool Matches(const std::string& offered, const std::string& token) {
  return !token.empty() && token.size() == offered.size() &&
         CRYPTO_memcmp(token.data(), offered.data(), offered.size()) == 0;
}

// gRPC would start with bad files, and then fail every handshake without saying why.
absl::Status CheckCertificates(const Security& security) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_server_method()),
                                                             SSL_CTX_free);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  const auto refuse = [](std::string_view flag, const std::string& path, std::string_view wanted) {
    ERR_clear_error();
    const absl::Status readable = ReadFile(path).status();
    return readable.ok() ? BadInput("{}: {} is not {}", flag, Quoted(path), wanted)
                         : WithContext(flag, AsBadInput(readable));
  };
  if (SSL_CTX_use_certificate_chain_file(context.get(), security.certificate.c_str()) != 1)
    return refuse("--tls-cert", security.certificate, "a certificate in PEM form");
  if (SSL_CTX_use_PrivateKey_file(context.get(), security.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return refuse("--tls-key", security.key, "the certificate's unencrypted key in PEM form");
  }
  if (!security.client_ca.empty() &&
      SSL_CTX_load_verify_locations(context.get(), security.client_ca.c_str(), nullptr) != 1) {
    return refuse("--tls-client-ca", security.client_ca, "a certificate in PEM form");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSecurity(const Security& security, const Address& listen) {
  if (security.certificate.empty() != security.key.empty())
    return BadInput("--tls-cert and --tls-key go together");
  if (!security.client_ca.empty() && !security.encrypts())
    return BadInput("--tls-client-ca needs --tls-cert and --tls-key");
  if (security.encrypts()) RETURN_IF_ERROR(CheckCertificates(security));
  for (const std::string& path : {security.token_file, security.read_only_token_file}) {
    if (const absl::Status status = path.empty() ? absl::OkStatus() : ReadToken(path).status();
        !status.ok())
      return AsBadInput(status);
  }
  if (listen.IsLocal() || security.insecure || (security.encrypts() && security.authenticates()))
    return absl::OkStatus();
  return WithHint(
      BadInput("listening on {} without {} would let anyone who reaches it use this host's GPUs",
               listen.ToString(),
               security.encrypts()        ? "a token or client certificates"
               : security.authenticates() ? "TLS"
                                          : "TLS and authentication"),
      "'gpuferry credentials' makes a certificate and a token; or keep to loopback and use "
      "--server ssh://HOST; or pass --insecure");
}

Authorizer::Tokens Authorizer::ReadTokens(const Security& security) {
  const auto read = [](const std::string& path) {
    return path.empty() ? "" : ReadToken(path).value_or("");
  };
  return {read(security.token_file), read(security.read_only_token_file)};
}

Authorizer::Tokens Authorizer::CurrentTokens() {
  constexpr std::chrono::milliseconds kLongestWait{250};
  if (!security_.has_tokens()) return {};
  const auto is_done_by = [this](std::chrono::steady_clock::time_point time) {
    return reading_.valid() && reading_.wait_until(time) == std::future_status::ready;
  };

  const std::lock_guard guard(mutex_);
  // A reading that an earlier call gave up on may be out of date by now.
  if (is_done_by({})) latest_ = reading_.get();
  if (!reading_.valid()) {
    std::packaged_task<Tokens()> read([security = security_] { return ReadTokens(security); });
    reading_ = read.get_future();
    wait_until_ = std::chrono::steady_clock::now() + kLongestWait;
    std::thread(std::move(read)).detach();  // It may never end.
  }
  if (is_done_by(wait_until_)) latest_ = reading_.get();
  return latest_;
}

absl::Status Authorizer::Authorize(const Caller& caller, Right right) {
  if (!security_.authenticates() || (caller.has_certificate && !security_.client_ca.empty()))
    return absl::OkStatus();
  if (caller.authorization.empty())
    return WithHint(absl::UnauthenticatedError("this daemon needs a token"),
                    "pass --token-file, or set GPUFERRY_TOKEN");
  const std::string offered = absl::AsciiStrToLower(caller.authorization).starts_with("bearer ")
                                  ? Trim(caller.authorization.substr(7))
                                  : "";
  const Tokens tokens = CurrentTokens();
  // If both files hold one token, the lesser right wins.
  if (Matches(offered, tokens.read_only)) {
    return right == Right::kRead
               ? absl::OkStatus()
               : absl::PermissionDeniedError(
                     "this token is read-only: it can list and watch, but change nothing");
  }
  return Matches(offered, tokens.full) ? absl::OkStatus()
                                       : absl::UnauthenticatedError("the token is wrong");
}

}  // namespace gpuferry
