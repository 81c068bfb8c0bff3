#include "server/daemon/rpc/access.h"

#include <absl/strings/ascii.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <memory>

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

std::string TokenIn(const std::string& path) {
  return path.empty() ? "" : ReadToken(path).value_or("");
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

std::optional<absl::Time> EarliestExpiry(const Security& security) {
  std::optional<absl::Time> earliest;
  for (const std::string& path : {security.certificate, security.client_ca}) {
    const std::unique_ptr<BIO, int (*)(BIO*)> file(BIO_new_file(path.c_str(), "r"), BIO_free);
    while (X509* certificate =
               file ? PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr) : nullptr) {
      if (tm end{}; ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) == 1)
        earliest =
            std::min(earliest.value_or(absl::InfiniteFuture()), absl::FromTimeT(timegm(&end)));
      X509_free(certificate);
    }
  }
  ERR_clear_error();
  return earliest;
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

std::function<std::optional<absl::Time>()> WatchCertificateExpiry(const Security& security) {
  if (!security.encrypts()) return [] { return std::nullopt; };
  const auto expiry = std::make_shared<LatestReading<std::optional<absl::Time>>>(
      [security] { return EarliestExpiry(security); });
  return [expiry] { return expiry->Get(); };
}

Authorizer::Authorizer(Security security)
    : security_(std::move(security)), tokens_([files = security_] {
        return Tokens{TokenIn(files.token_file), TokenIn(files.read_only_token_file)};
      }) {}

absl::StatusOr<Caller> Authorizer::Authorize(const Credentials& credentials, Right right) {
  if (!security_.authenticates()) {
    if (!credentials.user || right == Right::kRead) return Caller{kAnonymousCaller};
    return LocalCaller(credentials.user->uid, credentials.user->in_operators_group);
  }
  if (credentials.has_certificate && !security_.client_ca.empty())
    return Caller{kCertificateCaller, true};
  const std::string& header = credentials.authorization;
  if (header.empty())
    return WithHint(absl::UnauthenticatedError("this daemon needs a token"),
                    "pass --token-file, or set GPUFERRY_TOKEN");
  const std::string offered =
      absl::AsciiStrToLower(header).starts_with("bearer ") ? Trim(header.substr(7)) : "";
  const Tokens tokens = tokens_.Get();
  // If both files hold one token, the lesser right wins.
  if (Matches(offered, tokens.read_only)) {
    if (right == Right::kRead) return Caller{kTokenCaller};
    return absl::PermissionDeniedError(
        "this token is read-only: it can list and watch, but change nothing");
  }
  if (Matches(offered, tokens.full)) return Caller{kTokenCaller, true};
  return absl::UnauthenticatedError("the token is wrong");
}

}  // namespace gpuferry
