#include "server/daemon/rpc/service.h"

#include "gpuferry/v1/service.grpc.pb.h"
#include "lib/model/errors.h"
#include "server/daemon/rpc/event_stream.h"

namespace gpuferry {
namespace {

using Context = grpc::CallbackServerContext;
using Reply = grpc::ServerUnaryReactor;

class Service final : public v1::BenchmarkService::CallbackService {
 public:
  Service(Api& api, EventLog& log, const Security& security, RpcCounter count)
      : api_(api), log_(log), authorizer_(security), count_(std::move(count)) {}

  // gRPC wants an override for each method, and they differ only in their names.
#define GPUFERRY_UNARY_RPC(Method, right, queue)                      \
  Reply* Method(Context* context, const v1::Method##Request* request, \
                v1::Method##Response* response) override {            \
    return Answer(#Method, right, queue, context, request, response); \
  }
  GPUFERRY_UNARY_RPC(ListDevices, Right::kRead, diskless_)
  GPUFERRY_UNARY_RPC(GetRun, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(ListRuns, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(ListChecks, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(GetStoredChecks, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(GetHealth, Right::kRead, reads_)
  GPUFERRY_UNARY_RPC(CreateRun, Right::kWrite, writes_)
  GPUFERRY_UNARY_RPC(CancelRun, Right::kWrite, writes_)
  GPUFERRY_UNARY_RPC(DeleteRun, Right::kWrite, writes_)
  GPUFERRY_UNARY_RPC(SetBaseline, Right::kWrite, writes_)
#undef GPUFERRY_UNARY_RPC

  grpc::ServerWriteReactor<v1::WatchRunResponse>* WatchRun(
      Context* context, const v1::WatchRunRequest* request) override {
    const auto stream =
        EventStream<v1::WatchRunResponse>::Create(log_, reads_, Finisher("WatchRun", context));
    reads_.Post([=, this] {
      const absl::Status allowed = Check(*context, Right::kRead);
      stream->Begin(allowed.ok() ? absl::StatusOr<std::string>(request->id()) : allowed,
                    request->after_sequence(), nullptr);
    });
    return stream.get();
  }

  grpc::ServerWriteReactor<v1::ExecuteRunResponse>* ExecuteRun(
      Context* context, const v1::ExecuteRunRequest* request) override {
    const auto stream =
        EventStream<v1::ExecuteRunResponse>::Create(log_, reads_, Finisher("ExecuteRun", context));
    writes_.Post([=, this] {
      const absl::Status allowed = Check(*context, Right::kWrite);
      const absl::StatusOr<std::string> id =
          allowed.ok() ? api_.queue().Submit(request->spec(), request->request_id()) : allowed;
      std::function<void()> on_abandoned;
      if (id.ok() && request->cancel_on_disconnect())
        on_abandoned = [this, run = *id] {
          writes_.Post([this, run] { api_.queue().Cancel(run); });
        };
      stream->Begin(id, 0, std::move(on_abandoned));
    });
    return stream.get();
  }

 private:
  template <typename Request, typename Response>
  Reply* Answer(const char* method, Right right, TaskQueue& queue, Context* context,
                const Request* request, Response* response) {
    Reply* reply = context->DefaultReactor();
    queue.Post([=, this] {
      absl::Status status = Check(*context, right);
      if (status.ok()) status = api_.Handle(*request, *response);
      reply->Finish(Finisher(method, context)(status));
    });
    return reply;
  }

  absl::Status Check(const Context& context, Right right) {
    Caller caller;
    if (const auto header = context.client_metadata().find("authorization");
        header != context.client_metadata().end()) {
      caller.authorization.assign(header->second.data(), header->second.size());
    }
    const auto peer = context.auth_context();
    caller.has_certificate = peer != nullptr && !peer->FindPropertyValues("x509_pem_cert").empty();
    return authorizer_.Authorize(caller, right);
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

  Api& api_;
  EventLog& log_;
  Authorizer authorizer_;
  RpcCounter count_;
  // gRPC has few threads, so none of them touches a disk. With three queues, a slow disk holds up
  // only the calls that need it, and a read never waits for a write.
  TaskQueue diskless_;
  TaskQueue reads_;
  TaskQueue writes_;
};

}  // namespace

std::shared_ptr<grpc::Service> MakeService(Api& api, EventLog& log, const Security& security,
                                           RpcCounter count) {
  return std::make_shared<Service>(api, log, security, std::move(count));
}

}  // namespace gpuferry
