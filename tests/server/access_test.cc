#include "server/daemon/rpc/access.h"

#include <unistd.h>

#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using enum absl::StatusCode;

constexpr const char* kFull = "full-0123456789abcdef";
constexpr const char* kReadOnly = "read-0123456789abcdef";

class Authorisation : public testing::Test {
 protected:
  void SetUp() override {
    folder.Write("/token", std::string(kFull) + "\n");
    folder.Write("/read-only", kReadOnly);
  }
  absl::StatusCode Code(const std::string& header, Right right) const {
    return Authorizer(security).Authorize({.authorization = header}, right).status().code();
  }
  static std::string Bearer(const std::string& token) { return "Bearer " + token; }

  ScratchFolder folder;
  Security security{.token_file = folder.path() + "/token",
                    .read_only_token_file = folder.path() + "/read-only"};
};

TEST_F(Authorisation, EachTokenHasItsRights) {
  EXPECT_EQ(Code(Bearer(kFull), Right::kWrite), kOk);
  EXPECT_EQ(Code(std::string("bEARER ") + kFull, Right::kRead), kOk);
  EXPECT_EQ(Code(Bearer(kReadOnly), Right::kRead), kOk);
  EXPECT_EQ(Code(Bearer(kReadOnly), Right::kWrite), kPermissionDenied);
}

TEST_F(Authorisation, AnythingElseIsRefused) {
  const std::string full = kFull;
  for (const std::string& header : {std::string(), full, Bearer(""), Bearer(full + "x"),
                                    Bearer(full.substr(0, 16)), "Basic " + full})
    EXPECT_EQ(Code(header, Right::kRead), kUnauthenticated) << header;
}

TEST_F(Authorisation, ATokenInBothFilesIsReadOnly) {
  folder.Write("/read-only", kFull);
  EXPECT_EQ(Code(Bearer(kFull), Right::kWrite), kPermissionDenied);
}

TEST_F(Authorisation, AReplacedTokenWorksAtOnceAndAnEmptiedFileAdmitsNobody) {
  folder.Write("/token", "\xEF\xBB\xBFnew-0123456789abcdef\r\n");
  EXPECT_EQ(Code(Bearer(kFull), Right::kWrite), kUnauthenticated);
  EXPECT_EQ(Code(Bearer("new-0123456789abcdef"), Right::kWrite), kOk);
  folder.Write("/token", "");
  EXPECT_EQ(Code(Bearer(""), Right::kWrite), kUnauthenticated);
}

TEST_F(Authorisation, ACertificateStandsForAToken) {
  Authorizer certificates({.client_ca = "ca.pem"});
  EXPECT_TRUE(Must(certificates.Authorize({.has_certificate = true}, Right::kWrite)).is_operator);
  EXPECT_EQ(certificates.Authorize({.authorization = Bearer("")}, Right::kRead).status().code(),
            kUnauthenticated);
  EXPECT_EQ(Authorizer(security).Authorize({.has_certificate = true}, Right::kRead).status().code(),
            kUnauthenticated);
}

TEST_F(Authorisation, OperatorsAreRootTheDaemonsUserAndTheGroup) {
  const auto is_operator = [](std::optional<LocalUser> user) {
    return Must(Authorizer(Security()).Authorize({.user = user}, Right::kWrite)).is_operator;
  };
  EXPECT_TRUE(is_operator(LocalUser{0}));
  EXPECT_TRUE(is_operator(LocalUser{geteuid()}));
  EXPECT_TRUE(is_operator(LocalUser{geteuid() + 1, true}));
  EXPECT_FALSE(is_operator(LocalUser{geteuid() + 1}));
  EXPECT_FALSE(is_operator(std::nullopt));
}

TEST_F(Authorisation, EvenRootNeedsTheTokenOfADaemonThatHasOne) {
  EXPECT_EQ(Authorizer(security).Authorize({.user = LocalUser{0}}, Right::kRead).status().code(),
            kUnauthenticated);
}

TEST(Ownership, AnAnonymousCallerOwnsOnlyAnonymousRuns) {
  const Caller anonymous{kAnonymousCaller};
  v1::Run run;  // As a schedule, or an earlier release, stored it.
  EXPECT_EQ(RequireOwner(anonymous, "cancel", run).code(), kPermissionDenied);
  run.set_user(kTokenCaller);
  EXPECT_EQ(RequireOwner(anonymous, "cancel", run).code(), kPermissionDenied);
  run.set_user(kAnonymousCaller);
  EXPECT_OK(RequireOwner(anonymous, "cancel", run));
}

TEST_F(Authorisation, TheExpiryIsTheEarliestInTheFilesAsTheyAreNow) {
  const std::string later = R"(-----BEGIN CERTIFICATE-----
MIHSMIGFAhQ6k7zlUjqE3f64Ntqkz984c2SbeTAFBgMrZXAwDDEKMAgGA1UEAwwB
YTAeFw0yNjEyMzExMTE4MjBaFw0yNzAxMzAxMTE4MjBaMAwxCjAIBgNVBAMMAWEw
KjAFBgMrZXADIQCwCrDupK2jeZxvp3xBbH7A5CBfeUM8WfeKq6t1DEzYCDAFBgMr
ZXADQQArupS7c3oo8GFqmmuIUd8I7nKRaEu74Bl13Ytp6gGkCKiCepYoXHzpEW2U
ly0WdelDYmV1Yi1jO4+eyyNsA3QI
-----END CERTIFICATE-----
)";
  const std::string sooner = R"(-----BEGIN CERTIFICATE-----
MIHSMIGFAhQ7vuxqNP5B4KoeEc1/thOeorshZTAFBgMrZXAwDDEKMAgGA1UEAwwB
YTAeFw0yNjEyMzExMTE4MjBaFw0yNzAxMTAxMTE4MjBaMAwxCjAIBgNVBAMMAWEw
KjAFBgMrZXADIQCLGKhlMX2D6S+Rg6g+CPuEVgUP0CawEMuBOiKoOVFkVDAFBgMr
ZXADQQAhz8p7kug5J1TmAc4ctMpfFG2YCoc9p2Ls5emzl2cFthtAXEO66bDQPsWn
3kpAA/Hd3EZ0N6IkopKCZT8LF7wK
-----END CERTIFICATE-----
)";
  EXPECT_EQ(WatchCertificateExpiry({})(), std::nullopt);
  folder.Write("/server.pem", later);
  const Security files{.certificate = folder.path() + "/server.pem",
                       .client_ca = folder.path() + "/ca.pem"};
  const auto expiry = WatchCertificateExpiry(files);
  EXPECT_EQ(expiry(), absl::FromUnixSeconds(1801307900));
  folder.Write("/ca.pem", later + sooner);
  EXPECT_EQ(expiry(), absl::FromUnixSeconds(1799579900));
}

TEST_F(Authorisation, AnOpenAddressNeedsTlsAndAuthenticationOrInsecure) {
  const Address open = Must(Address::Parse("0.0.0.0:7461"));
  EXPECT_OK(CheckSecurity({}, Must(Address::Parse("127.0.0.1:7461"))));
  EXPECT_THAT(MessageOf(CheckSecurity({}, open)), HasSubstr("without TLS and authentication"));
  EXPECT_THAT(MessageOf(CheckSecurity(security, open)), HasSubstr("without TLS would"));
  EXPECT_OK(CheckSecurity({.insecure = true}, open));
}

TEST_F(Authorisation, AnUnusableTokenFileIsRefusedAtStart) {
  for (const char* token :
       {"short", "two-0123456789\nlines-0123456789", "caf\xE9-0123456789abcdef"}) {
    folder.Write("/token", token);
    EXPECT_THAT(MessageOf(CheckSecurity(security, {.host = "127.0.0.1"})),
                HasSubstr("must hold one token"));
  }
}

}  // namespace
}  // namespace gpuferry
