#include "lib/connect/connection.h"

#include <absl/strings/ascii.h>
#include <grpc/support/time.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <mutex>
#include <random>

#include "gpuferry/v1/service.grpc.pb.h"
#include "lib/base/text.h"
#include "lib/connect/channel.h"
#include "lib/connect/local_daemon.h"
#include "lib/connect/own_gpus.h"
#include "lib/connect/proxy.h"
#include "lib/connect/retry.h"
#include "lib/connect/ssh.h"
#include "lib/connect/watchdog.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"

namespace gpuferry::connect {
namespace {

using Stub = v1::BenchmarkService::Stub;
template <typename Request, typename Response>
using StreamMethod = std::unique_ptr<grpc::ClientReader<Response>> (Stub::*)(grpc::ClientContext*,
                                                                             const Request&);

std::string NewRequestId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

// A request about one run.
template <typename Request>
Request About(const std::string& id) {
  Request request;
  request.set_id(CleanUtf8(id));
  return request;
}

// On the monotonic clock, since the calendar's can jump.
gpr_timespec DeadlineIn(double seconds) {
  const auto micros = static_cast<int64_t>(std::min(seconds, 1e9) * 1e6);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_micros(micros, GPR_TIMESPAN));
}

// The error of a finished call, with the daemon's reason and hint. Without a reason, it did not
// come from a daemon.
absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto trailer = trailers.find(kErrorDetailKey);
  if (v1::ErrorDetail detail;
      trailer != trailers.end() &&
      detail.ParseFromArray(trailer->second.data(), static_cast<int>(trailer->second.size())))
    return FromDetail(code, detail);

  const std::string text = status.error_message();
  // gRPC refuses a large request before the daemon sees it, with the code of a full queue.
  if (text.find("Received message larger") != std::string::npos) {
    return WithHint(BadInput("the request is larger than this daemon's limit ({})", text),
                    "give fewer sizes, or start gpuferryd with a larger --max-request-size");
  }
  return {code, text};
}

}  // namespace

class Connection::Session final : public Dialer {
 public:
  explicit Session(const ConnectOptions& options)
      : options_(options),
        address_(options.server.value_or(*Address::Parse(kDefaultAddress))),
        watchdog_(options.out_of_time) {}

  // Closes the channel first, so that the remote bridge stops its daemon before ssh is killed.
  ~Session() override {
    stub_.reset();
    if (ssh_) ssh_->Wait(is_private && watchdog_.status().ok() ? 2 : 0);
  }

  absl::Status Open(ConnectPurpose purpose) {
    if (options_.local) {
      ASSIGN_OR_RETURN(local_, LocalDaemon::Join(options_, purpose));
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
    const absl::Status status = ConnectWithRetry(
        *this, SystemClock(), options_.connect_seconds, /*redial=*/!over_ssh(),
        [&] { return CallOnce(&Stub::ListDevices, v1::ListDevicesRequest(), devices); });
    if (absl::IsUnimplemented(status)) return Unimplemented();
    return IsLostConnection(status) ? Unreachable(status) : status;
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) {
    Response response;
    RETURN_IF_ERROR(
        Retry([&](bool& /*progressed*/) { return CallOnce(method, request, response); }));
    return response;
  }

  // Follows the events of a streaming method to the run's end. `lost_hint`, if any, is the remedy
  // for a connection that cannot be made again.
  template <typename Request, typename Response>
  absl::StatusOr<v1::Run> Watch(StreamMethod<Request, Response> method, Request request,
                                const RunListener& listener, std::string_view lost_hint = "") {
    WatchState watch;
    const Ticker ticker([&] {
      SendCancelIfAsked(listener, watch);
      // A run can be silent while it ends, so this shows the watchdog that its daemon is alive.
      if (v1::ListDevicesResponse ignored; options_.out_of_time && options_.out_of_time())
        CallOnce(&Stub::ListDevices, v1::ListDevicesRequest(), ignored).IgnoreError();
    });
    const auto notice = [&] {
      const std::lock_guard guard(watch.mutex);
      if (listener.on_notice) listener.on_notice("lost the connection; reconnecting");
    };
    const auto attempt = [&](bool& progressed) {
      if constexpr (std::is_same_v<Request, v1::WatchRunRequest>)
        request.set_after_sequence(watch.run.last_sequence());
      const absl::Status status = ReadStream(method, request, [&](const Response& response) {
        progressed = true;
        const std::lock_guard guard(watch.mutex);
        ApplyEvent(response.event(), watch.run);
        if (listener.on_event) watch.refused = listener.on_event(response.event(), watch.run);
        return watch.refused.ok();
      });
      return HasEnded(watch.run.state()) ? absl::OkStatus() : status;
    };
    RETURN_IF_ERROR(Retry(attempt, notice, lost_hint));
    RETURN_IF_ERROR(watch.refused);
    const std::lock_guard guard(watch.mutex);
    return watch.run;
  }

  absl::Status WatchTraffic(const std::function<bool(const v1::Traffic&)>& on_reading,
                            const std::function<void()>& on_lost) {
    const auto attempt = [&](bool& progressed) {
      return ReadStream(&Stub::WatchTraffic, v1::WatchTrafficRequest(),
                        [&](const v1::WatchTrafficResponse& response) {
                          progressed = true;
                          return on_reading(response.traffic());
                        });
    };
    return Retry(attempt, on_lost);
  }

  // A loopback port alone may be a tunnel's.
  bool is_on_this_machine() const {
    return has_local_socket_ || address_.kind == Address::Kind::kUnix;
  }

  v1::ListDevicesResponse devices;
  bool is_private = false;

 private:
  struct WatchState {
    std::mutex mutex;
    v1::Run run;
    bool cancel_sent = false;
    // The listener's error.
    absl::Status refused;
  };

  std::shared_ptr<Stub> stub() {
    const std::lock_guard guard(stub_mutex_);
    return stub_;
  }

  bool over_ssh() const { return address_.kind == Address::Kind::kSsh; }

  bool CanReconnect() const override { return !is_private && watchdog_.status().ok(); }

  absl::Status Dial() override {
    std::shared_ptr<grpc::Channel> channel;
    if (over_ssh()) {
      ASSIGN_OR_RETURN(SshTunnel tunnel,
                       OpenSshTunnel(address_, options_, [this] { return watchdog_.status(); }));
      ssh_ = std::move(tunnel.ssh);
      is_private = tunnel.is_private;
      channel = MakeChannel(std::move(tunnel.socket));
    } else {
      ASSIGN_OR_RETURN(std::optional<LocalSocket> local,
                       FindLocalSocket(address_, UsesTls(options_)));
      // A daemon that is just restarting could answer on its port, and not know us there.
      if (has_local_socket_ && !local) return absl::UnavailableError("connection refused");
      has_local_socket_ = local.has_value();
      ASSIGN_OR_RETURN(channel, MakeChannel(address_, std::move(local), options_));
    }
    const std::lock_guard guard(stub_mutex_);
    stub_ = v1::BenchmarkService::NewStub(channel);
    return absl::OkStatus();
  }

  void AddToken(grpc::ClientContext& context) const {
    if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
  }

  template <typename Method, typename Request, typename Response>
  absl::Status CallOnce(Method method, const Request& request, Response& response) {
    grpc::ClientContext context;
    AddToken(context);
    context.set_deadline(DeadlineIn(options_.connect_seconds));
    return watchdog_.Watch(context, [&] {
      return FromGrpc((stub().get()->*method)(&context, request, &response), context);
    });
  }

  absl::Status Retry(const std::function<absl::Status(bool& progressed)>& attempt,
                     std::function<void()> on_lost = nullptr, std::string_view lost_hint = "") {
    const ReconnectPolicy policy{.timeout_seconds = options_.reconnect_seconds,
                                 .pause_seconds = over_ssh() ? 1 : 0.1,
                                 .on_lost = std::move(on_lost)};
    absl::Status status = CallWithRetry(*this, SystemClock(), policy, attempt);
    if (absl::IsUnimplemented(status)) return Unimplemented();
    if (!IsLostConnection(status)) return status;
    const absl::Status lost = WithContext("lost the daemon", Unreachable(status));
    return lost_hint.empty() ? lost : WithHint(absl::UnavailableError(lost.message()), lost_hint);
  }

  // OK once `on_response` has returned false, and an error if the stream ends before that.
  template <typename Request, typename Response, typename OnResponse>
  absl::Status ReadStream(StreamMethod<Request, Response> method, const Request& request,
                          const OnResponse& on_response) {
    grpc::ClientContext context;
    AddToken(context);
    const std::shared_ptr<Stub> held = stub();
    bool wants_more = true;
    const absl::Status status = watchdog_.Watch(context, [&] {
      const auto reader = (held.get()->*method)(&context, request);
      for (Response response; wants_more && reader->Read(&response);) {
        watchdog_.HeardFromDaemon();
        wants_more = on_response(response);
      }
      if (!wants_more) context.TryCancel();
      return FromGrpc(reader->Finish(), context);
    });
    if (!wants_more) return absl::OkStatus();
    return status.ok() ? absl::UnavailableError("the stream ended early") : status;
  }

  void SendCancelIfAsked(const RunListener& listener, WatchState& watch) {
    std::unique_lock lock(watch.mutex);
    if (!listener.should_cancel || !listener.should_cancel() || watch.cancel_sent ||
        watch.run.id().empty())
      return;
    const auto request = About<v1::CancelRunRequest>(watch.run.id());
    lock.unlock();
    v1::CancelRunResponse response;
    watch.cancel_sent = !IsLostConnection(CallOnce(&Stub::CancelRun, request, response));
  }

  // It names the proxy, since a fleet's rows show no hints.
  std::string Destination() const {
    const std::optional<Proxy> proxy = ProxyFor(address_);
    return (options_.address_in_errors ? address_.ToString() : "it") +
           (proxy ? " through the proxy in " + proxy->variable : "");
  }

  absl::Status Unimplemented() const {
    return WithHint(Error(absl::StatusCode::kUnavailable,
                          "{} is another program, or a gpuferryd that is too old for this command",
                          Destination()),
                    "check the address and its port, or upgrade gpuferryd there and restart it");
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
    if (const std::optional<Proxy> proxy = ProxyFor(address_)) {
      hint = fmt::format("to connect directly, add {} to {}; otherwise {}", address_.host,
                         proxy->exceptions_variable, hint);
    }
    if (!options_.server && !is_private) {
      hint =
          fmt::format("{}, or add --local to use a private daemon for this command",
                      ServiceIsInstalled() ? "its service is down: see 'systemctl status gpuferryd'"
                                           : "start gpuferryd");
    }
    return WithHint(
        Error(absl::StatusCode::kUnavailable, "cannot reach {}: {}", Destination(), cause),
        HintOf(status).empty() ? hint : HintOf(status));
  }

  ConnectOptions options_;
  Address address_;
  std::string token_;
  bool has_local_socket_ = false;
  std::unique_ptr<LocalDaemon> local_;
  std::optional<Process> ssh_;
  std::mutex stub_mutex_;
  std::shared_ptr<Stub> stub_;
  Watchdog watchdog_;
};

Connection::Connection(std::unique_ptr<Session> session) : session_(std::move(session)) {}

Connection::~Connection() = default;

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const ConnectOptions& options,
                                                             ConnectPurpose purpose) {
  auto session = std::make_unique<Session>(options);
  RETURN_IF_ERROR(session->Open(purpose));
  return std::unique_ptr<Connection>(new Connection(std::move(session)));
}

bool Connection::is_private() const { return session_->is_private; }

const v1::ListDevicesResponse& Connection::devices() const { return session_->devices; }

v1::RunSpec Connection::OnOwnGpus(v1::RunSpec spec) const {
  // A private daemon has inherited them.
  if (!spec.gpus().empty() || !session_->is_on_this_machine() || is_private()) return spec;
  const size_t gpus = devices().simulated() ? 0 : devices().environment().gpu_count();
  for (const std::string& entry : DescribeOwnGpus(gpus)) spec.add_gpus(entry);
  return spec;
}

v1::RunSpec Connection::OnTracedGpu(v1::RunSpec spec, uint32_t number,
                                    const std::string& uuid) const {
  if (!spec.gpus().empty()) return spec;
  const auto& gpus = devices().environment().devices();
  if (!uuid.empty() && std::ranges::count(gpus, uuid, &v1::Device::uuid) > 0) {
    spec.add_gpus(uuid);
    return spec;
  }
  spec = OnOwnGpus(spec);
  if (!uuid.empty() || number == 0) return spec;
  // The number counts the GPUs that the program could see.
  const auto mask = std::ranges::find_if(
      *spec.mutable_gpus(), [](const std::string& each) { return each.starts_with(kMaskPrefix); });
  if (mask != spec.mutable_gpus()->end()) {
    const std::vector<std::string> entries = Split(mask->substr(kMaskPrefix.size()), ',');
    if (number < entries.size()) *mask = fmt::format("{}{}", kMaskPrefix, entries[number]);
  } else if (number < static_cast<uint32_t>(spec.gpus().empty() ? gpus.size() : spec.gpus_size())) {
    spec.add_gpus(spec.gpus().empty() ? std::to_string(gpus[static_cast<int>(number)].index())
                                      : fmt::format("{}{}", kMaskPrefix, number));
  }
  return spec;
}

absl::StatusOr<v1::Run> Connection::Create(const v1::RunSpec& spec, bool validate_only) {
  v1::CreateRunRequest request;
  *request.mutable_spec() = spec;
  request.set_request_id(NewRequestId());
  request.set_validate_only(validate_only);
  ASSIGN_OR_RETURN(const v1::CreateRunResponse response, session_->Call(&Stub::CreateRun, request));
  return response.run();
}

absl::StatusOr<v1::Run> Connection::Execute(const v1::RunSpec& spec, const RunListener& listener) {
  if (!is_private()) {
    ASSIGN_OR_RETURN(const v1::Run created, Create(spec, false));
    return session_->Watch(
        &Stub::WatchRun, About<v1::WatchRunRequest>(created.id()), listener,
        fmt::format("the run may go on; follow it with 'gpuferry runs watch {}'", created.id()));
  }
  // Other commands may keep a private daemon alive, and this one must leave no work behind in it.
  v1::ExecuteRunRequest request;
  *request.mutable_spec() = spec;
  request.set_cancel_on_disconnect(true);
  return session_->Watch(&Stub::ExecuteRun, request, listener);
}

absl::StatusOr<v1::Run> Connection::Watch(const std::string& id, const RunListener& listener) {
  return session_->Watch(&Stub::WatchRun, About<v1::WatchRunRequest>(id), listener);
}

absl::StatusOr<v1::Run> Connection::Get(const std::string& id) {
  auto request = About<v1::GetRunRequest>(id);
  v1::Run results;
  for (;;) {
    ASSIGN_OR_RETURN(v1::GetRunResponse page, session_->Call(&Stub::GetRun, request));
    v1::Run& run = *page.mutable_run();
    results.mutable_measurements()->MergeFrom(run.measurements());
    results.mutable_findings()->MergeFrom(run.findings());
    request.set_page_token(page.next_page_token());
    if (!page.next_page_token().empty()) continue;
    run.mutable_measurements()->Swap(results.mutable_measurements());
    run.mutable_findings()->Swap(results.mutable_findings());
    // The daemon's summary has a verdict only once the run has ended.
    for (const v1::Finding& finding : run.findings()) IncludeVerdict(finding, run);
    return std::move(run);
  }
}

absl::StatusOr<v1::ListRunsResponse> Connection::List(const v1::ListRunsRequest& request) {
  return session_->Call(&Stub::ListRuns, request);
}

absl::StatusOr<v1::ListChecksResponse> Connection::List(const v1::ListChecksRequest& request) {
  return session_->Call(&Stub::ListChecks, request);
}

absl::StatusOr<v1::GetStoredChecksResponse> Connection::GetStoredChecks(const std::string& id,
                                                                        double max_age_seconds) {
  auto request = About<v1::GetStoredChecksRequest>(id);
  request.set_max_age_seconds(max_age_seconds);
  request.mutable_now_time()->set_seconds(absl::ToUnixSeconds(SystemClock().WallTime()));
  return session_->Call(&Stub::GetStoredChecks, request);
}

absl::StatusOr<v1::Health> Connection::GetHealth() {
  ASSIGN_OR_RETURN(const v1::GetHealthResponse response,
                   session_->Call(&Stub::GetHealth, v1::GetHealthRequest()));
  return response.health();
}

absl::StatusOr<v1::ClearHealthResponse> Connection::ClearHealth(
    const v1::ClearHealthRequest& request) {
  return session_->Call(&Stub::ClearHealth, request);
}

absl::Status Connection::WatchTraffic(const std::function<bool(const v1::Traffic&)>& on_reading,
                                      const std::function<void()>& on_lost) {
  RETURN_IF_ERROR(ProblemOf(devices()));
  return session_->WatchTraffic(on_reading, on_lost);
}

absl::StatusOr<v1::Traffic> Connection::ReadTraffic() {
  v1::Traffic first;
  const auto keep = [&](const v1::Traffic& reading) {
    first = reading;
    return false;
  };
  RETURN_IF_ERROR(WatchTraffic(keep, nullptr));
  return first;
}

absl::StatusOr<v1::Run> Connection::Cancel(const std::string& id) {
  const auto request = About<v1::CancelRunRequest>(id);
  ASSIGN_OR_RETURN(const v1::CancelRunResponse response, session_->Call(&Stub::CancelRun, request));
  return response.run();
}

absl::Status Connection::Delete(const std::string& id) {
  return session_->Call(&Stub::DeleteRun, About<v1::DeleteRunRequest>(id)).status();
}

absl::StatusOr<v1::Run> Connection::SetBaseline(const std::string& id, bool clear) {
  auto request = About<v1::SetBaselineRequest>(id);
  request.set_clear(clear);
  ASSIGN_OR_RETURN(const v1::SetBaselineResponse response,
                   session_->Call(&Stub::SetBaseline, request));
  return response.run();
}

}  // namespace gpuferry::connect
