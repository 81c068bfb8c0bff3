// What each RPC does, who may call it, and on which thread it runs.
#include <absl/strings/numbers.h>

#include "gpuferry/v1/service.grpc.pb.h"
#include "lib/base/text.h"
#include "lib/model/errors.h"
#include "server/daemon/rpc/event_stream.h"
#include "server/daemon/rpc/server.h"
#include "server/daemon/rpc/traffic_stream.h"

namespace gpuferry {
namespace {

using Context = grpc::CallbackServerContext;
using Reply = grpc::ServerUnaryReactor;

class Service final : public v1::BenchmarkService::CallbackService {
 public:
  Service(RunLoop& runs, TrafficMonitor& traffic, Store& store, EventLog& log,
          const Security& security, RpcCounter count)
      : inventory_(runs.inventory()),
        queue_(runs.queue()),
        traffic_(traffic),
        store_(store),
        log_(log),
        health_(runs.health()),
        authorizer_(security),
        count_(std::move(count)) {}

  // gRPC wants an override for each method, and they differ only in their names.
#define GPUFERRY_UNARY_RPC(Method, right, tasks)                      \
  Reply* Method(Context* context, const v1::Method##Request* request, \
                v1::Method##Response* response) override {            \
    return Answer(#Method, right, tasks, context, request, response); \
  }
  GPUFERRY_UNARY_RPC(ListDevices, Right::kRead, diskless_)
  GPUFERRY_UNARY_RPC(GetRun, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(ListRuns, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(ListChecks, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(GetStoredChecks, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(GetHealth, Right::kRead, diskless_)
  GPUFERRY_UNARY_RPC(ClearHealth, Right::kWrite, writes_)
  GPUFERRY_UNARY_RPC(CreateRun, Right::kWrite, writes_)
  GPUFERRY_UNARY_RPC(CancelRun, Right::kWrite, writes_)
  GPUFERRY_UNARY_RPC(DeleteRun, Right::kWrite, writes_)
  GPUFERRY_UNARY_RPC(SetBaseline, Right::kWrite, writes_)
#undef GPUFERRY_UNARY_RPC

  grpc::ServerWriteReactor<v1::WatchRunResponse>* WatchRun(
      Context* context, const v1::WatchRunRequest* request) override {
    const auto stream = std::make_shared<EventStream<v1::WatchRunResponse>>(
        log_, reads_, Finisher("WatchRun", context));
    reads_.Post([=, this] {
      const absl::Status allowed = Authorize(*context, Right::kRead).status();
      stream->Begin(allowed.ok() ? absl::StatusOr<std::string>(request->id()) : allowed,
                    request->after_sequence(), nullptr);
    });
    return stream.get();
  }

  grpc::ServerWriteReactor<v1::ExecuteRunResponse>* ExecuteRun(
      Context* context, const v1::ExecuteRunRequest* request) override {
    const auto stream = std::make_shared<EventStream<v1::ExecuteRunResponse>>(
        log_, reads_, Finisher("ExecuteRun", context));
    writes_.Post([=, this] {
      const absl::StatusOr<Caller> caller = Authorize(*context, Right::kWrite);
      const absl::StatusOr<std::string> id =
          caller.ok() ? queue_.Submit(request->spec(), request->request_id(), nullptr, *caller)
                      : caller.status();
      std::function<void()> on_abandoned;
      // A repeated request_id may have given another user's run, which Cancel leaves alone.
      if (id.ok() && request->cancel_on_disconnect())
        on_abandoned = [=, this] {
          writes_.Post([=, this] { Cancel(*caller, *id).IgnoreError(); });
        };
      stream->Begin(id, 0, std::move(on_abandoned));
    });
    return stream.get();
  }

  grpc::ServerWriteReactor<v1::WatchTrafficResponse>* WatchTraffic(
      Context* context, const v1::WatchTrafficRequest* /*request*/) override {
    const auto stream = TrafficStream::Make(Finisher("WatchTraffic", context));
    diskless_.Post([=, this] {
      const absl::Status allowed = Authorize(*context, Right::kRead).status();
      stream->Begin(allowed);
      if (allowed.ok()) traffic_.Watch(stream);
    });
    return stream.get();
  }

 private:
  absl::Status Handle(const v1::ListDevicesRequest& /*request*/,
                      v1::ListDevicesResponse& response) {
    ASSIGN_OR_RETURN(const worker::v1::Inventory inventory, inventory_.Get());
    *response.mutable_environment() = inventory.environment();
    const std::shared_ptr<const health::Records> records = store_.Health(inventory_.simulated());
    for (v1::Device& device : *response.mutable_environment()->mutable_devices()) {
      const health::GpuRecord* record = health::Find(*records, device);
      if (record != nullptr && record->health().has_narrow_link())
        *device.mutable_narrow_link() = record->health().narrow_link();
    }
    response.set_simulated(inventory_.simulated());
    *response.mutable_history() = store_.status();
    if (inventory.has_problem()) SetProblem(ProblemOf(inventory), response);
    return absl::OkStatus();
  }

  absl::Status Handle(const Caller& caller, const v1::CreateRunRequest& request,
                      v1::CreateRunResponse& response) {
    if (request.validate_only()) {
      response.mutable_run()->set_simulated(inventory_.simulated());
      ASSIGN_OR_RETURN(const Admitted admitted, queue_.Validate(request.spec()));
      *response.mutable_run()->mutable_spec() = admitted.spec;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const std::string id,
                     queue_.Submit(request.spec(), request.request_id(), nullptr, caller));
    ASSIGN_OR_RETURN(*response.mutable_run(), store_.Summary(id));
    return absl::OkStatus();
  }

  absl::Status Handle(const v1::GetRunRequest& request, v1::GetRunResponse& response) {
    uint64_t cursor = 0;
    if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &cursor))
      return BadInput("page_token: {} did not come from this daemon", Quoted(request.page_token()));
    v1::Run& run = *response.mutable_run();
    ASSIGN_OR_RETURN(run, store_.Summary(request.id()));
    ASSIGN_OR_RETURN(EventPage page, store_.Events(request.id(), cursor, UINT32_MAX));
    for (v1::Event& event : page.events) {
      // Stops at the summary's last event, so that the page and the summary agree.
      if (event.sequence() > run.last_sequence()) break;
      cursor = event.sequence();
      if (event.has_measurement())
        run.mutable_measurements()->Add(std::move(*event.mutable_measurement()));
      if (event.has_finding()) run.mutable_findings()->Add(std::move(*event.mutable_finding()));
    }
    if (cursor < run.last_sequence()) response.set_next_page_token(std::to_string(cursor));
    return absl::OkStatus();
  }

  absl::Status Handle(const v1::ListRunsRequest& request, v1::ListRunsResponse& response) {
    ASSIGN_OR_RETURN(response, store_.List(request));
    return absl::OkStatus();
  }

  absl::Status Handle(const Caller& caller, const v1::CancelRunRequest& request,
                      v1::CancelRunResponse& response) {
    RETURN_IF_ERROR(Cancel(caller, request.id()));
    ASSIGN_OR_RETURN(*response.mutable_run(), store_.Summary(request.id()));
    return absl::OkStatus();
  }

  absl::Status Handle(const Caller& caller, const v1::DeleteRunRequest& request,
                      v1::DeleteRunResponse& /*response*/) {
    if (!caller.is_operator) {
      ASSIGN_OR_RETURN(const v1::Run run, store_.Summary(request.id()));
      RETURN_IF_ERROR(run.baseline() ? RequireOperator(caller, "delete a baseline")
                                     : RequireOwner(caller, "delete", run));
    }
    return store_.Delete(request.id());
  }

  absl::Status Handle(const Caller& caller, const v1::SetBaselineRequest& request,
                      v1::SetBaselineResponse& response) {
    RETURN_IF_ERROR(RequireOperator(caller, "change a baseline"));
    RETURN_IF_ERROR(store_.SetBaseline(request.id(), !request.clear(), caller.name));
    ASSIGN_OR_RETURN(*response.mutable_run(), store_.Summary(request.id()));
    return absl::OkStatus();
  }

  absl::Status Handle(const v1::ListChecksRequest& request, v1::ListChecksResponse& response) {
    ASSIGN_OR_RETURN(response, store_.ListChecks(request));
    if (!request.page_token().empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const health::Node node, health_.Current());
    *response.mutable_health() = node.health;
    return absl::OkStatus();
  }

  absl::Status Handle(const v1::GetStoredChecksRequest& request,
                      v1::GetStoredChecksResponse& response) {
    ASSIGN_OR_RETURN(response, ChooseStoredChecks(request, store_));
    return absl::OkStatus();
  }

  absl::Status Handle(const v1::GetHealthRequest& /*request*/, v1::GetHealthResponse& response) {
    ASSIGN_OR_RETURN(const health::Node node, health_.Current());
    *response.mutable_health() = node.health;
    return absl::OkStatus();
  }

  absl::Status Handle(const Caller& caller, const v1::ClearHealthRequest& request,
                      v1::ClearHealthResponse& response) {
    RETURN_IF_ERROR(RequireOperator(caller, "clear a fault"));
    ASSIGN_OR_RETURN(response, health_.Clear(request, caller.name));
    return absl::OkStatus();
  }

  // A read does not depend on who asks.
  template <typename Request, typename Response>
  absl::Status Handle(const Caller& /*caller*/, const Request& request, Response& response) {
    return Handle(request, response);
  }

  absl::Status Cancel(const Caller& caller, const std::string& id) {
    // An operator can stop a run even if the history cannot be read.
    if (!caller.is_operator) {
      ASSIGN_OR_RETURN(const v1::Run run, store_.Summary(id));
      RETURN_IF_ERROR(RequireOwner(caller, "cancel", run));
    }
    queue_.Cancel(id);
    return absl::OkStatus();
  }

  template <typename Request, typename Response>
  Reply* Answer(const char* method, Right right, TaskQueue& tasks, Context* context,
                const Request* request, Response* response) {
    Reply* reply = context->DefaultReactor();
    tasks.Post([=, this] {
      const absl::StatusOr<Caller> caller = Authorize(*context, right);
      const absl::Status status =
          caller.ok() ? Handle(*caller, *request, *response) : caller.status();
      reply->Finish(Finisher(method, context)(status));
    });
    return reply;
  }

  absl::StatusOr<Caller> Authorize(const Context& context, Right right) {
    Credentials credentials{.user = LocalCallers::UserAt(context.peer())};
    const auto& headers = context.client_metadata();
    if (const auto header = headers.find("authorization"); header != headers.end())
      credentials.authorization.assign(header->second.data(), header->second.size());
    const auto peer = context.auth_context();
    credentials.has_certificate =
        peer != nullptr && !peer->FindPropertyValues("x509_pem_cert").empty();
    return authorizer_.Authorize(credentials, right);
  }

  // The one place where a status becomes gRPC's. The two number their codes alike.
  std::function<grpc::Status(const absl::Status&)> Finisher(const char* method,
                                                            Context* context) const {
    return [this, method, context](const absl::Status& status) {
      count_(method, status.code());
      if (!status.ok())
        context->AddTrailingMetadata(kErrorDetailKey, ToDetail(status).SerializeAsString());
      return grpc::Status(static_cast<grpc::StatusCode>(status.code()), ErrorText(status));
    };
  }

  const DeviceInventory& inventory_;
  RunQueue& queue_;
  TrafficMonitor& traffic_;
  Store& store_;
  EventLog& log_;
  NodeHealth& health_;
  Authorizer authorizer_;
  RpcCounter count_;
  // gRPC has few threads, so none of them touches a disk. With three queues, a slow disk holds up
  // only the calls that need it, and a read never waits for a write.
  TaskQueue diskless_;
  TaskQueue reads_;
  TaskQueue writes_;
};

}  // namespace

std::shared_ptr<grpc::Service> MakeService(RunLoop& runs, TrafficMonitor& traffic, Store& store,
                                           EventLog& log, const Security& security,
                                           RpcCounter count) {
  return std::make_shared<Service>(runs, traffic, store, log, security, std::move(count));
}

}  // namespace gpuferry
