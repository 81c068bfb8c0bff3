#include "server/daemon/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <climits>

#include "grpc/health/v1/health.pb.h"
#include "lib/base/sockets.h"
#include "server/daemon/rpc/acceptor.h"

namespace gpuferry {
namespace {

// Current gRPC deprecates these calls, and Debian 12's lacks their replacements.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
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
#pragma GCC diagnostic pop

}  // namespace

RpcServer::RpcServer(std::shared_ptr<grpc::Service> service) : service_(std::move(service)) {}

absl::Status RpcServer::Start(const Address& address, const Security& security,
                              uint64_t largest_request) {
  if (address.kind == Address::Kind::kSsh)
    return BadInput("--listen: ssh:// is for clients; the daemon needs nothing for it");
  ASSIGN_OR_RETURN(Listener listener, Listen("--listen", address));
  for (const std::string& name : LocalSocketNames(listener.address)) {
    absl::StatusOr<Fd> socket = ListenOnAbstract(name);
    if (!socket.ok()) {
      return WithHint(
          Error(absl::StatusCode::kFailedPrecondition, "cannot listen on the Unix socket @{}: {}",
                name, MessageOf(socket.status())),
          "end the program that holds it, which 'ss -xlp' shows, or give --listen another port");
    }
    listener.sockets.push_back(*std::move(socket));
  }
  ASSIGN_OR_RETURN(stop_, SocketPair());

  grpc::EnableDefaultHealthCheckService(true);
  // Links its descriptor in, for reflection.
  std::ignore = grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  const std::shared_ptr external_acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      CredentialsFor(security));
  builder.RegisterService(service_.get());
  builder.SetMaxReceiveMessageSize(static_cast<int>(std::min<uint64_t>(largest_request, INT_MAX)));
  // Allow clients' keepalive pings on an idle stream, and use our own to detect a dead client.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);

  server_ = builder.BuildAndStart();
  if (server_ == nullptr) return absl::InternalError("gRPC could not start");
  SetServing(false);
  address_ = listener.address;
  acceptor_ = std::thread([this, external_acceptor, sockets = std::move(listener.sockets)] {
    const auto hand_to_grpc = [&](int from, Fd connection) {
      absl::StatusOr<Fd> introduced = local_callers_.Introduce(std::move(connection));
      if (!introduced.ok()) {
        spdlog::error("cannot take a local caller: {}", MessageOf(introduced.status()));
        return;
      }
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters accepted{
          .listener_fd = from, .fd = introduced->Release()};
      external_acceptor->HandleNewConnection(&accepted);
    };
    AcceptConnections(sockets, stop_.first, hand_to_grpc,
                      [&](bool on) { SetHealth(accepting_, on); });
  });
  return absl::OkStatus();
}

RpcServer::~RpcServer() {
  if (server_ == nullptr) return;
  if (address_.kind == Address::Kind::kUnix) unlink(address_.host.c_str());
  stop_.second.Close();
  acceptor_.join();
  // Time for watchers to get the last event, after which their calls are cancelled.
  constexpr int kGraceMilliseconds = 200;
  local_callers_.CloseWithin(kGraceMilliseconds / 1e3);
  server_->Shutdown(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                 gpr_time_from_millis(kGraceMilliseconds, GPR_TIMESPAN)));
}

void RpcServer::SetHealth(bool& condition, bool holds) {
  const std::lock_guard guard(mutex_);
  condition = holds;
  const bool serving = serving_ && accepting_;
  server_->GetHealthCheckService()->SetServingStatus(serving);
  server_->GetHealthCheckService()->SetServingStatus("gpuferry.v1.BenchmarkService", serving);
}

}  // namespace gpuferry
