#include "server/daemon/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <climits>
#include <tuple>

#include "common/base/sockets.h"
#include "grpc/health/v1/health.pb.h"

namespace gpuferry {
namespace {

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const Security& security) {
  if (!security.encrypts()) return grpc::InsecureServerCredentials();
  constexpr unsigned kRereadSeconds = 1;
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          security.key, security.certificate, security.client_ca, kRereadSeconds));
  options.watch_identity_key_cert_pairs();
  if (!security.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(security.has_tokens()
                                      ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                                      : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

absl::Status CannotListen(const Address& address, std::string_view why) {
  return WithHint(Error(absl::StatusCode::kFailedPrecondition, "cannot listen on {}: {}",
                        address.ToString(), why),
                  "stop the other daemon, or choose another address with --listen");
}

}  // namespace

RpcServer::RpcServer() = default;

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    const Address& address, const Security& security, uint64_t largest_request,
    std::shared_ptr<grpc::Service> service) {
  if (address.kind == Address::Kind::kSsh)
    return BadInput("--listen: ssh:// is for clients; the daemon needs nothing for it");
  // gRPC would replace a live Unix socket, and would succeed on just one of a name's two addresses.
  if (address.port != 0 && address.IsLocal() && Connect(address).ok())
    return CannotListen(address, "another program is listening there");

  grpc::EnableDefaultHealthCheckService(true);
  // Links its descriptor in, for reflection.
  std::ignore = grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address.ToString(), CredentialsFor(security), &port);
  builder.RegisterService(service.get());
  builder.SetMaxReceiveMessageSize(static_cast<int>(std::min<uint64_t>(largest_request, INT_MAX)));
  // With SO_REUSEPORT, a second daemon could share the port unnoticed.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Allow clients' keepalive pings on an idle stream, and use our own to detect a dead client.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);

  std::unique_ptr<RpcServer> server(new RpcServer());
  server->service_ = std::move(service);
  server->server_ = builder.BuildAndStart();
  if (server->server_ == nullptr)
    return CannotListen(address, "it is taken, not permitted, or not this host's");
  server->SetServing(false);
  server->address_ = address;
  if (address.kind == Address::Kind::kTcp) server->address_.port = static_cast<uint16_t>(port);
  return server;
}

RpcServer::~RpcServer() {
  // Time for watchers to get the last event, after which their calls are cancelled.
  if (server_ != nullptr)
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
}

void RpcServer::SetServing(bool serving) {
  server_->GetHealthCheckService()->SetServingStatus(serving);
  server_->GetHealthCheckService()->SetServingStatus("gpuferry.v1.BenchmarkService", serving);
}

}  // namespace gpuferry
