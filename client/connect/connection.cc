#include "client/connect/connection.h"

#include <absl/strings/ascii.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "client/connect/channel.h"
#include "client/connect/local_daemon.h"
#include "client/connect/rpc_status.h"
#include "client/connect/ssh.h"
#include "common/base/text.h"
#include "common/model/errors.h"
#include "common/model/run.h"
#include "common/model/upgrade.h"
#include "gpuferry/v1/service.grpc.pb.h"

namespace gpuferry {
namespace {

using Stub = v1::BenchmarkService::Stub;
using Clock = std::chrono::system_clock;

Clock::time_point After(double seconds) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(
                            std::chrono::duration<double>(std::min(seconds, 1e9)));
}

// A daemon that stops cancels its streams.
bool IsLostConnection(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         absl::IsDeadlineExceeded(status);
}

std::string NewRequestId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

// Calls `tick` ten times a second for as long as it lives.
class Ticker {
 public:
  explicit Ticker(const std::function<void()>& tick)
      : thread_([this, tick] {
          std::unique_lock lock(mutex_);
          while (
              !stop_.wait_for(lock, std::chrono::milliseconds(100), [this] { return stopping_; }))
            tick();
        }) {}

  ~Ticker() {
    {
      const std::lock_guard guard(mutex_);
      stopping_ = true;
    }
    stop_.notify_one();
    thread_.join();
  }

 private:
  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace

class Connection::Link {
 public:
  explicit Link(const ConnectOptions& options)
      : options_(options), address_(options.server.value_or(*Address::Parse(kDefaultAddress))) {}

  // The far bridge sees the channel close, and stops its daemon, before ssh is killed.
  ~Link() {
    stub_.reset();
    if (ssh_) ssh_->Wait(is_private ? 2 : 0);
  }

  absl::Status Open(Purpose purpose) {
    if (options_.local) {
      ASSIGN_OR_RETURN(local_, LocalDaemon::Join(options_, purpose == Purpose::kHistoryOnly));
      address_ = local_->address();
      options_ = {.connect_seconds = std::max(options_.connect_seconds, 30.0)};
      is_private = true;
    } else {
      ASSIGN_OR_RETURN(token_, ReadToken(options_));
    }
    if (!token_.empty() && address_.kind == Address::Kind::kTcp && !address_.IsLocal() &&
        !UsesTls(options_) && !options_.insecure) {
      return WithHint(BadInput("the token would cross the network unencrypted"),
                      "pass --tls-ca, or use ssh://; --insecure sends it anyway");
    }
    const Clock::time_point deadline = After(options_.connect_seconds);
    absl::Status status = Dial();
    if (status.ok()) status = Once(&Stub::ListDevices, v1::ListDevicesRequest(), devices);
    // gRPC 1.51 can overwrite errno while it connects, and then reports a failure that was none.
    if (address_.kind != Address::Kind::kSsh && absl::IsUnavailable(status) &&
        ReasonOf(status) == v1::ERROR_REASON_UNSPECIFIED && Clock::now() < deadline &&
        Dial().ok()) {
      status = Once(&Stub::ListDevices, v1::ListDevicesRequest(), devices);
    }
    while (ReasonOf(status) == v1::ERROR_REASON_DAEMON_STARTING && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      status = Once(&Stub::ListDevices, v1::ListDevicesRequest(), devices);
    }
    return IsLostConnection(status) ? Unreachable(status) : status;
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) {
    Response response;
    RETURN_IF_ERROR(
        Persist([&](bool& /*progressed*/) { return Once(method, request, response); }, nullptr));
    return response;
  }

  // `open` starts a stream of events after the given sequence number.
  template <typename Opener>
  absl::StatusOr<v1::Run> Follow(const RunListener& listener, Opener open) {
    Following following;
    const Ticker ticker([&] { Tick(listener, following); });
    const auto notice = [&](const std::string& text) {
      const std::lock_guard guard(following.mutex);
      if (listener.on_notice) listener.on_notice(text);
    };
    absl::Status refused;
    RETURN_IF_ERROR(Persist(
        [&](bool& progressed) { return Drain(listener, following, open, progressed, refused); },
        notice));
    RETURN_IF_ERROR(refused);
    const std::lock_guard guard(following.mutex);
    return following.run;
  }

  v1::ListDevicesResponse devices;
  bool is_private = false;

 private:
  struct Following {
    std::mutex mutex;
    v1::Run run;
    bool cancel_sent = false;
  };

  std::shared_ptr<Stub> stub() {
    const std::lock_guard guard(stub_mutex_);
    return stub_;
  }

  absl::Status Dial() {
    std::shared_ptr<grpc::Channel> channel;
    if (address_.kind == Address::Kind::kSsh) {
      ASSIGN_OR_RETURN(SshTunnel tunnel, OpenSshTunnel(address_, options_));
      ssh_ = std::move(tunnel.ssh);
      is_private = tunnel.is_private;
      channel = MakeChannel(std::move(tunnel.socket));
    } else {
      ASSIGN_OR_RETURN(channel, MakeChannel(address_, options_));
    }
    const std::lock_guard guard(stub_mutex_);
    stub_ = v1::BenchmarkService::NewStub(channel);
    return absl::OkStatus();
  }

  void Authorise(grpc::ClientContext& context) const {
    if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
  }

  template <typename Method, typename Request, typename Response>
  absl::Status Once(Method method, const Request& request, Response& response) {
    grpc::ClientContext context;
    Authorise(context);
    context.set_deadline(After(options_.connect_seconds));
    return FromGrpc((stub().get()->*method)(&context, request, &response), context);
  }

  // Repeats `attempt` over new connections until it gets an answer, or has made no progress for too
  // long.
  absl::Status Persist(const std::function<absl::Status(bool& progressed)>& attempt,
                       const std::function<void(const std::string&)>& notice) {
    std::optional<Clock::time_point> give_up;
    for (absl::Status dialled;; dialled = Dial()) {
      bool progressed = false;
      absl::Status status = dialled.ok() ? attempt(progressed) : dialled;
      if (!IsLostConnection(status)) return status;
      if (is_private || (give_up && !progressed && Clock::now() >= *give_up))
        return WithContext("lost the daemon", Unreachable(status));
      if (!give_up || progressed) {
        give_up = After(options_.reconnect_seconds);
        if (notice) notice("lost the connection; reconnecting");
      }
      std::this_thread::sleep_for(
          std::chrono::milliseconds(address_.kind == Address::Kind::kSsh ? 1000 : 100));
    }
  }

  template <typename Opener>
  absl::Status Drain(const RunListener& listener, Following& following, Opener open,
                     bool& progressed, absl::Status& refused) {
    grpc::ClientContext context;
    Authorise(context);
    const std::shared_ptr<Stub> held = stub();
    auto [reader, response] = open(*held, context, following.run.last_sequence());
    while (refused.ok() && reader->Read(&response)) {
      progressed = true;
      const std::lock_guard guard(following.mutex);
      Fold(response.event(), following.run);
      if (listener.on_event) refused = listener.on_event(response.event(), following.run);
    }
    if (!refused.ok()) context.TryCancel();
    const absl::Status status = FromGrpc(reader->Finish(), context);
    if (!refused.ok() || HasEnded(following.run.state())) return absl::OkStatus();
    return status.ok() ? absl::UnavailableError("the stream ended early") : status;
  }

  void Tick(const RunListener& listener, Following& following) {
    std::unique_lock lock(following.mutex);
    if (!listener.should_cancel || !listener.should_cancel() || following.cancel_sent ||
        following.run.id().empty())
      return;
    v1::CancelRunRequest request;
    request.set_id(following.run.id());
    lock.unlock();
    v1::CancelRunResponse response;
    following.cancel_sent = !IsLostConnection(Once(&Stub::CancelRun, request, response));
  }

  absl::Status Unreachable(const absl::Status& status) const {
    std::string cause = absl::IsDeadlineExceeded(status) ? "no answer in time" : MessageOf(status);
    std::string hint =
        UsesTls(options_)
            ? "check that it serves TLS, that --tls-ca signed its certificate, that the "
              "certificate names this host (or pass --tls-name), and any client certificate"
            : "check that gpuferryd listens there; if it serves TLS, pass --tls-ca; or go through "
              "ssh with --server ssh://HOST";
    // gRPC's own text ends with the part that people can use.
    if (cause.starts_with("failed to connect"))
      cause = absl::AsciiStrToLower(
          cause.substr(cause.rfind(": ") == std::string::npos ? 0 : cause.rfind(": ") + 2));
    if (!options_.server && !is_private)
      hint = "start gpuferryd, or add --local to use a private daemon for this command";
    return WithHint(
        Error(absl::StatusCode::kUnavailable, "cannot reach {}: {}", address_.ToString(), cause),
        HintOf(status).empty() ? hint : HintOf(status));
  }

  ConnectOptions options_;
  Address address_;
  std::string token_;
  std::unique_ptr<LocalDaemon> local_;
  std::optional<Process> ssh_;
  std::mutex stub_mutex_;
  std::shared_ptr<Stub> stub_;
};

Connection::Connection(std::unique_ptr<Link> link) : link_(std::move(link)) {}

Connection::~Connection() = default;

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const ConnectOptions& options,
                                                             Purpose purpose) {
  auto link = std::make_unique<Link>(options);
  RETURN_IF_ERROR(link->Open(purpose));
  return std::unique_ptr<Connection>(new Connection(std::move(link)));
}

bool Connection::is_private() const { return link_->is_private; }

const v1::ListDevicesResponse& Connection::devices() const { return link_->devices; }

absl::StatusOr<v1::Run> Connection::Create(const v1::RunSpec& spec, bool validate_only) {
  v1::CreateRunRequest request;
  *request.mutable_spec() = spec;
  request.set_request_id(NewRequestId());
  request.set_validate_only(validate_only);
  ASSIGN_OR_RETURN(const v1::CreateRunResponse response, link_->Call(&Stub::CreateRun, request));
  return response.run();
}

absl::StatusOr<v1::Run> Connection::Execute(const v1::RunSpec& spec, const RunListener& listener) {
  if (!is_private()) {
    ASSIGN_OR_RETURN(const v1::Run created, Create(spec, false));
    absl::StatusOr<v1::Run> run = Watch(created.id(), listener);
    if (run.ok() || !absl::IsUnavailable(run.status())) return run;
    return WithHint(
        absl::UnavailableError(MessageOf(run.status())),
        fmt::format("the run may go on; follow it with 'gpuferry runs watch {}'", created.id()));
  }
  // Other commands may keep a private daemon alive, and this one must leave no work behind in it.
  v1::ExecuteRunRequest request;
  *request.mutable_spec() = spec;
  request.set_cancel_on_disconnect(true);
  return link_->Follow(listener, [&](Stub& stub, grpc::ClientContext& context, uint64_t /*after*/) {
    return std::pair(stub.ExecuteRun(&context, request), v1::ExecuteRunResponse());
  });
}

absl::StatusOr<v1::Run> Connection::Watch(const std::string& id, const RunListener& listener) {
  return link_->Follow(listener, [&](Stub& stub, grpc::ClientContext& context, uint64_t after) {
    v1::WatchRunRequest request;
    request.set_id(CleanUtf8(id));
    request.set_after_sequence(after);
    return std::pair(stub.WatchRun(&context, request), v1::WatchRunResponse());
  });
}

absl::StatusOr<v1::Run> Connection::Get(const std::string& id) {
  v1::GetRunRequest request;
  request.set_id(CleanUtf8(id));
  v1::Run results;
  for (;;) {
    ASSIGN_OR_RETURN(v1::GetRunResponse page, link_->Call(&Stub::GetRun, request));
    v1::Run& run = *page.mutable_run();
    results.mutable_measurements()->MergeFrom(run.measurements());
    results.mutable_findings()->MergeFrom(run.findings());
    request.set_page_token(page.next_page_token());
    if (!page.next_page_token().empty()) continue;
    run.mutable_measurements()->Swap(results.mutable_measurements());
    run.mutable_findings()->Swap(results.mutable_findings());
    Upgrade(run);
    return std::move(run);
  }
}

absl::StatusOr<v1::ListRunsResponse> Connection::List(const v1::ListRunsRequest& request) {
  return link_->Call(&Stub::ListRuns, request);
}

absl::StatusOr<v1::ListChecksResponse> Connection::List(const v1::ListChecksRequest& request) {
  ASSIGN_OR_RETURN(v1::ListChecksResponse response, link_->Call(&Stub::ListChecks, request));
  for (v1::CheckRecord& check : *response.mutable_checks()) Upgrade(check);
  return response;
}

absl::StatusOr<v1::Run> Connection::Cancel(const std::string& id) {
  v1::CancelRunRequest request;
  request.set_id(CleanUtf8(id));
  ASSIGN_OR_RETURN(const v1::CancelRunResponse response, link_->Call(&Stub::CancelRun, request));
  return response.run();
}

absl::Status Connection::Delete(const std::string& id) {
  v1::DeleteRunRequest request;
  request.set_id(CleanUtf8(id));
  return link_->Call(&Stub::DeleteRun, request).status();
}

absl::StatusOr<v1::Run> Connection::SetBaseline(const std::string& id, bool clear) {
  v1::SetBaselineRequest request;
  request.set_id(CleanUtf8(id));
  request.set_clear(clear);
  ASSIGN_OR_RETURN(const v1::SetBaselineResponse response,
                   link_->Call(&Stub::SetBaseline, request));
  return response.run();
}

}  // namespace gpuferry
