#include "lib/connect/channel.h"

#include <fcntl.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

#include "lib/base/sockets.h"
#include "lib/base/text.h"
#include "lib/connect/proxy.h"

namespace gpuferry::connect {
namespace {

grpc::ChannelArguments CommonArguments() {
  grpc::ChannelArguments arguments;
  // Pings keep a long, silent wait alive through NAT, and show when the daemon has gone.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A new channel is a new attempt, with no back-off inherited from the last.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return arguments;
}

absl::StatusOr<std::string> ReadPem(std::string_view flag, const std::string& path) {
  if (path.empty()) return "";
  absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return WithContext(flag, AsBadInput(text.status()));
  if (text->find("-----BEGIN") == std::string::npos)
    return BadInput("{}: {} is not in PEM form", flag, Quoted(path));
  return text;
}

}  // namespace

bool UsesTls(const ConnectOptions& options) {
  return options.tls || !options.tls_ca.empty() || !options.tls_cert.empty();
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> MakeChannel(const Address& address,
                                                           std::optional<LocalSocket> local,
                                                           const ConnectOptions& options) {
  if (local && !UsesTls(options)) return MakeChannel(std::move(local->connection));
  // gRPC would read the path as a URI, and split it at commas.
  if (address.kind == Address::Kind::kUnix && !UsesTls(options)) {
    absl::StatusOr<Fd> socket = Connect(address);
    if (!socket.ok()) return absl::UnavailableError(socket.status().message());
    return MakeChannel(*std::move(socket));
  }

  grpc::ChannelArguments arguments = CommonArguments();
  const std::optional<Proxy> proxy = ProxyFor(address);
  if (!proxy) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // gRPC would look up part of the password as a host name, and quote it in its error.
  if (proxy && proxy->malformed) {
    return WithHint(absl::UnavailableError("the proxy's URL is not valid"),
                    "percent-encode any /, ? or # in its password");
  }
  const std::string target =
      (address.kind == Address::Kind::kUnix ? "" : "dns:///") + address.ToString();
  if (!UsesTls(options))
    return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);

  if (options.tls_cert.empty() != options.tls_key.empty())
    return BadInput("--tls-cert and --tls-key go together");
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem("--tls-ca", options.tls_ca));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem("--tls-cert", options.tls_cert));
  ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem("--tls-key", options.tls_key));
  if (local || !options.tls_name.empty())
    arguments.SetSslTargetNameOverride(options.tls_name.empty() ? address.ToString()
                                                                : options.tls_name);
  return grpc::CreateCustomChannel(local ? "unix-abstract:" + local->name : target,
                                   grpc::SslCredentials(tls), arguments);
}

std::shared_ptr<grpc::Channel> MakeChannel(Fd socket) {
  fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  return grpc::CreateCustomInsecureChannelFromFd("gpuferry", socket.Release(), CommonArguments());
}

absl::StatusOr<std::string> ReadToken(const ConnectOptions& options) {
  const absl::StatusOr<std::string> text = options.token_file.empty()
                                               ? EnvironmentValue("GPUFERRY_TOKEN").value_or("")
                                               : ReadFile(options.token_file);
  if (!text.ok()) return WithContext("--token-file", AsBadInput(text.status()));
  std::string token = Trim(DecodeText(*text));
  if (std::ranges::any_of(token, [](char c) { return c < ' ' || c > '~'; }))
    return BadInput("the token must be one line of plain ASCII");
  return token;
}

}  // namespace gpuferry::connect
