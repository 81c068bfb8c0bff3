#include "lib/connect/connection.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "gpuferry/v1/service.grpc.pb.h"
#include "lib/connect/own_gpus.h"
#include "lib/connect/proxy.h"
#include "lib/model/errors.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

grpc::Status Refusal(grpc::ServerContext& context, const absl::Status& error) {
  context.AddTrailingMetadata(kErrorDetailKey, ToDetail(error).SerializeAsString());
  return {static_cast<grpc::StatusCode>(error.code()), ErrorText(error)};
}

// Fails the first of each call.
class FlakyDaemon final : public v1::BenchmarkService::Service {
 public:
  grpc::Status ListDevices(grpc::ServerContext* context, const v1::ListDevicesRequest* /*request*/,
                           v1::ListDevicesResponse* /*response*/) override {
    if (++device_calls > 3) return grpc::Status::OK;
    return Refusal(*context, Failure(v1::ERROR_REASON_DAEMON_STARTING, "starting"));
  }

  grpc::Status CreateRun(grpc::ServerContext* /*context*/, const v1::CreateRunRequest* request,
                         v1::CreateRunResponse* response) override {
    request_ids.push_back(request->request_id());
    response->mutable_run()->set_id("r1");
    return request_ids.size() > 1 ? grpc::Status::OK : grpc::Status(grpc::UNAVAILABLE, "lost");
  }

  grpc::Status WatchRun(grpc::ServerContext* /*context*/, const v1::WatchRunRequest* request,
                        grpc::ServerWriter<v1::WatchRunResponse>* writer) override {
    cursors.push_back(request->after_sequence());
    v1::WatchRunResponse response;
    v1::Event& event = *response.mutable_event();
    event.set_sequence(request->after_sequence() + 1);
    if (cursors.size() > 1) {
      event.mutable_ended()->set_state(v1::RUN_STATE_SUCCEEDED);
    } else {
      event.mutable_finding()->set_verdict(v1::VERDICT_FAIL);
    }
    writer->Write(response);
    return cursors.size() > 1 ? grpc::Status::OK : grpc::Status::CANCELLED;
  }

  grpc::Status GetRun(grpc::ServerContext* context, const v1::GetRunRequest* /*request*/,
                      v1::GetRunResponse* /*response*/) override {
    return Refusal(*context,
                   Failure(v1::ERROR_REASON_RUN_NOT_FOUND, "there is no run 'x'", "list them"));
  }

  int device_calls = 0;
  std::vector<std::string> request_ids;
  std::vector<uint64_t> cursors;
};

TEST(Connection, WaitsRetriesAndResumes) {
  const ScratchFolder folder;
  const Address address{.kind = Address::Kind::kUnix, .host = folder.path() + "/socket"};
  FlakyDaemon daemon;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.ToString(), grpc::InsecureServerCredentials());
  const std::unique_ptr<grpc::Server> server = builder.RegisterService(&daemon).BuildAndStart();

  const auto connection = Must(connect::Connection::Open(
      {.server = address, .connect_seconds = 120}, connect::ConnectPurpose::kMeasure));
  const v1::Run run = Must(connection->Execute({}, {}));
  ASSERT_EQ(daemon.request_ids.size(), 2U);
  EXPECT_EQ(daemon.request_ids[0], daemon.request_ids[1]);
  EXPECT_THAT(daemon.cursors, ElementsAre(0, 1));
  ASSERT_EQ(run.findings_size(), 1);
  EXPECT_EQ(run.findings(0).verdict(), v1::VERDICT_FAIL);

  const absl::Status missing = connection->Get("x").status();
  EXPECT_EQ(MessageOf(missing), "there is no run 'x'");
  EXPECT_EQ(HintOf(missing), "list them");
}

TEST(NoProxy, CoversBlocksAddressesAndNames) {
  const auto exempt = [](const char* host, const char* list) {
    return connect::IsExempt(Must(Address::Parse(host)), list);
  };
  for (const char* list : {"10.0.0.0/8", "a.test, 10.128.0.0/9", "10.200.0.1/32", "0.0.0.0/0",
                           "10.9.9.9/8", "10.200.0.1", "10.200.0.1:7461", "*"})
    EXPECT_TRUE(exempt("10.200.0.1", list)) << list;
  for (const char* list : {"", ",", "10.0.0.0/9", "11.0.0.0/8", "10.200.0.1/33", "10.0.0.0/",
                           "10.0.0.0/-1", "/0", "::/0", "10.200.0.1:80", "10.200.0.10"})
    EXPECT_FALSE(exempt("10.200.0.1", list)) << list;
  for (const char* list : {"fd00::/8", "[fd00::]/64", "fd00:0::5", "[fd00::5]:7461"})
    EXPECT_TRUE(exempt("[fd00::5]", list)) << list;
  EXPECT_FALSE(exempt("[fd00::5]", "fc00::/8,0.0.0.0/0"));
  for (const char* list : {"RACK.test", ".rack.test", "*.rack.test", "a.rack.test:7461"})
    EXPECT_TRUE(exempt("a.rack.test", list)) << list;
  EXPECT_FALSE(exempt("a.rack.test", "b.rack.test,0.0.0.0/0,a.rack.test:80"));
}

TEST(OwnGpus, AreListedOnlyIfSomeCanBeOpenedAndSomeCannot) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  ScratchFolder root;
  root.Write("/proc/driver/nvidia/gpus/0000:3b:00.0/information", "Device Minor: \t 0\n");
  root.Write("/proc/driver/nvidia/gpus/0000:1a:00.0/information", "Device Minor: \t 1\n");
  EXPECT_THAT(connect::DescribeOwnGpus(2, root.path()), testing::IsEmpty());
  root.Write("/dev/nvidia1", "");
  EXPECT_THAT(connect::DescribeOwnGpus(2, root.path()), ElementsAre("open:0000:1a:00.0"));
  root.Write("/dev/nvidia0", "");
  EXPECT_THAT(connect::DescribeOwnGpus(2, root.path()), testing::IsEmpty());
}

}  // namespace
}  // namespace gpuferry
