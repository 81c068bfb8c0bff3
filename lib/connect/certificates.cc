#include "lib/connect/certificates.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "lib/base/address.h"
#include "lib/base/file_lock.h"
#include "lib/base/files.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"

namespace gpuferry::connect {
namespace {

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;
using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr int kAuthorityDays = 7300;
constexpr const char* kLockFile = ".credentials.lock";
constexpr std::array kOwnFiles = {"ca.key",     "ca.pem",          "client.key",
                                  "client.pem", "server.key",      "server.pem",
                                  "token",      "read-only-token", kLockFile};

struct Identity {
  Key key;
  Certificate certificate;
};

absl::Status OpenSslFailed(std::string_view action) {
  return Error(absl::StatusCode::kInternal, "OpenSSL could not {}", action);
}

template <typename Writer>
absl::Status WritePem(const std::string& path, mode_t mode, Writer write) {
  const Bio bio(BIO_new(BIO_s_mem()), BIO_free);
  if (write(bio.get()) != 1) return OpenSslFailed("encode " + Quoted(path));
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(bio.get(), &data));
  return WriteFile(path, {data, size}, mode);
}

template <typename Object>
absl::StatusOr<std::shared_ptr<Object>> ReadPemObject(const std::string& path,
                                                      Object* (*read)(BIO*, Object**,
                                                                      pem_password_cb*, void*),
                                                      void (*release)(Object*)) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const Bio bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  std::shared_ptr<Object> object(read(bio.get(), nullptr, nullptr, nullptr), release);
  if (object == nullptr) return BadInput("{} is not in PEM form", Quoted(path));
  return object;
}

absl::StatusOr<Key> KeyAt(const std::string& path) {
  if (std::filesystem::exists(path))
    return ReadPemObject(path, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  if (key == nullptr) return OpenSslFailed("make a key");
  RETURN_IF_ERROR(WritePem(path, 0600, [&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  }));
  return key;
}

// Writes STEM.pem for STEM.key. Without an `issuer`, it signs itself.
absl::StatusOr<Identity> Issue(const std::string& stem, const std::string& name, int days,
                               const Extensions& extensions, const Identity* issuer) {
  Identity made{.certificate = Certificate(X509_new(), X509_free)};
  ASSIGN_OR_RETURN(made.key, KeyAt(stem + ".key"));
  X509* certificate = made.certificate.get();
  const Identity& signer = issuer == nullptr ? made : *issuer;
  uint64_t serial = 0;
  bool ok =
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1 &&
      X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(certificate), -3600) != nullptr &&  // Clocks differ.
      X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr) != nullptr &&
      X509_set_pubkey(certificate, made.key.get()) == 1 &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1;
  X509V3_CTX context;
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str());
    ok = ok && extension != nullptr && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
  }
  if (!ok || X509_sign(certificate, signer.key.get(), EVP_sha256()) <= 0)
    return OpenSslFailed("make a certificate");
  RETURN_IF_ERROR(WritePem(stem + ".pem", 0644,
                           [&](BIO* bio) { return PEM_write_bio_X509(bio, certificate); }));
  return made;
}

absl::StatusOr<Identity> AuthorityIn(const std::string& folder) {
  if (!std::filesystem::exists(folder + "/ca.pem")) {
    return Issue(folder + "/ca", "gpuferry authority", kAuthorityDays,
                 {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                  {NID_key_usage, "critical,keyCertSign"},
                  {NID_subject_key_identifier, "hash"}},
                 nullptr);
  }
  Identity authority;
  ASSIGN_OR_RETURN(authority.certificate,
                   ReadPemObject(folder + "/ca.pem", PEM_read_bio_X509, X509_free));
  ASSIGN_OR_RETURN(authority.key,
                   ReadPemObject(folder + "/ca.key", PEM_read_bio_PrivateKey, EVP_PKEY_free));
  if (X509_check_private_key(authority.certificate.get(), authority.key.get()) != 1 ||
      X509_check_ca(authority.certificate.get()) == 0) {
    return WithHint(
        BadInput("ca.key and ca.pem in {} are not one authority's key and certificate",
                 Quoted(folder)),
        "restore the pair; or move both away for a new authority, whose ca.pem every client needs");
  }
  return authority;
}

absl::StatusOr<std::string> AlternativeNames(const std::vector<std::string>& names) {
  std::vector<std::string> entries;
  for (const std::string& name : names) {
    const bool wildcard = name.starts_with("*.");
    ASSIGN_OR_RETURN(const Address address, Address::Parse(wildcard ? name.substr(2) : name));
    if (address.kind != Address::Kind::kTcp)
      return BadInput("{} is not a host name or an IP address", Quoted(name));
    const bool numeric = address.host.find(':') != std::string::npos ||
                         address.host.find_first_not_of("0123456789.") == std::string::npos;
    const std::string entry = fmt::format("{}:{}{}", numeric ? "IP" : "DNS", wildcard ? "*." : "",
                                          absl::AsciiStrToLower(address.host));
    if (std::ranges::count(entries, entry) == 0) entries.push_back(entry);
  }
  return absl::StrJoin(entries, ",");
}

// Empty unless it is a host name or an IP address.
std::string TextOf(const GENERAL_NAME* name) {
  int type = 0;
  const auto* value = static_cast<const ASN1_STRING*>(GENERAL_NAME_get0_value(name, &type));
  if (type != GEN_DNS && type != GEN_IPADD) return "";
  const std::string bytes(reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
                          ASN1_STRING_length(value));
  if (type == GEN_DNS) return absl::AsciiStrToLower(bytes);
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (bytes.size() == sizeof(in_addr) || bytes.size() == sizeof(in6_addr)) {
    inet_ntop(bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes.data(), text.data(),
              text.size());
  }
  return text.data();
}

absl::Status KeepOrMakeToken(const std::string& path) {
  if (std::filesystem::exists(path)) return absl::OkStatus();
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) return OpenSslFailed("make a token");
  std::string token;
  for (const unsigned char byte : bytes) token += fmt::format("{:02x}", byte);
  return WriteFile(path, token + "\n", 0600);
}

// None if there is no certificate.
absl::StatusOr<std::vector<std::string>> ServerNamesIn(const std::string& folder) {
  const std::string path = folder + "/server.pem";
  std::vector<std::string> names;
  if (std::error_code error; !std::filesystem::exists(path, error)) return names;
  ASSIGN_OR_RETURN(const Certificate certificate,
                   ReadPemObject(path, PEM_read_bio_X509, X509_free));
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> entries(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate.get(), NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(entries.get()); ++i) {
    std::string name = TextOf(sk_GENERAL_NAME_value(entries.get(), i));
    if (!name.empty()) names.push_back(std::move(name));
  }
  return names;
}

// In a folder that has other files too, such as a checkout's top, only ours are ignored.
absl::Status HideFromGit(const std::string& folder) {
  const std::string path = folder + "/.gitignore";
  std::string text = ReadFile(path).value_or("");
  const std::vector<std::string> lines = Split(text, '\n');
  if (std::ranges::count(lines, "*") > 0) return absl::OkStatus();
  bool only_ours = true;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    only_ours = only_ours && std::ranges::count(kOwnFiles, entry.path().filename()) > 0;
  if (only_ours) return WriteFile(path, "*\n");
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  for (const std::string name : kOwnFiles) {
    if (std::ranges::count(lines, "/" + name) == 0) text += "/" + name + "\n";
  }
  return WriteFile(path, text);
}

absl::Status IssueAll(const std::string& folder, const std::string& alternatives, int days) {
  ASSIGN_OR_RETURN(const Identity authority, AuthorityIn(folder));
  Extensions leaf = {{NID_ext_key_usage, "clientAuth"},
                     {NID_basic_constraints, "critical,CA:FALSE"},
                     {NID_key_usage, "critical,digitalSignature"},
                     {NID_authority_key_identifier, "keyid"}};
  RETURN_IF_ERROR(Issue(folder + "/client", "gpuferry client", days, leaf, &authority).status());
  leaf[0].second = "serverAuth";
  leaf.emplace_back(NID_subject_alt_name, alternatives);
  RETURN_IF_ERROR(Issue(folder + "/server", "gpuferry daemon", days, leaf, &authority).status());
  RETURN_IF_ERROR(KeepOrMakeToken(folder + "/token"));
  return KeepOrMakeToken(folder + "/read-only-token");
}

}  // namespace

absl::StatusOr<ServerNames> WriteCredentials(const std::string& folder,
                                             std::vector<std::string> names, int days) {
  RETURN_IF_ERROR(AlternativeNames(names).status());
  RETURN_IF_ERROR(MakePrivateFolder(folder));
  ASSIGN_OR_RETURN(FileLock lock, FileLock::Open(folder + "/" + kLockFile));
  lock.Lock(FileLock::Mode::kExclusive);
  RETURN_IF_ERROR(HideFromGit(folder));

  const absl::StatusOr<std::vector<std::string>> before = ServerNamesIn(folder);
  if (names.empty()) {
    RETURN_IF_ERROR(WithHint(before.status(), "give the certificate's names with --name"));
    names = *before;
  }
  if (std::array<char, 256> own{}; names.empty() && gethostname(own.data(), own.size() - 1) == 0)
    names = {own.data()};
  names.insert(names.end(), {"localhost", "127.0.0.1", "::1"});
  ASSIGN_OR_RETURN(const std::string alternatives, AlternativeNames(names));
  RETURN_IF_ERROR(IssueAll(folder, alternatives, days));

  ServerNames written{.dropped = before.value_or(std::vector<std::string>())};
  ASSIGN_OR_RETURN(written.now, ServerNamesIn(folder));
  std::erase_if(written.dropped,
                [&](const std::string& name) { return std::ranges::count(written.now, name); });
  return written;
}

}  // namespace gpuferry::connect
