#pragma once

#include <functional>
#include <memory>

#include "gpuferry/v1/service.pb.h"
#include "lib/connect/options.h"

namespace gpuferry::connect {

// Follows a run as it happens.
struct RunListener {
  // Called for each event, in order and once. An error ends the watch, and cancels nothing.
  std::function<absl::Status(const v1::Event&, const v1::Run& so_far)> on_event;
  // Called about ten times a second, never during on_event. Once it returns true, the run is
  // cancelled, and the watch goes on to its end.
  std::function<bool()> should_cancel;
  std::function<void(const std::string&)> on_notice;
};

// One daemon, however it is reached. Once it has answered, a lost connection is made again for up
// to `reconnect_seconds`, and calls and watches go on where they were.
class Connection {
 public:
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const ConnectOptions& options,
                                                          ConnectPurpose purpose);
  ~Connection();

  // Whether the daemon ends with this command, so that no run can outlive it.
  bool is_private() const;
  // As it answered when the connection was opened.
  const v1::ListDevicesResponse& devices() const;

  // If the spec names no GPU and the daemon is this machine's, keeps it to this process's GPUs.
  v1::RunSpec OnOwnGpus(v1::RunSpec spec) const;
  // The same, on the GPU that a program knew by this number, if the daemon has it. The UUID may be
  // empty.
  v1::RunSpec OnTracedGpu(v1::RunSpec spec, uint32_t number, const std::string& uuid) const;

  absl::StatusOr<v1::Run> Create(const v1::RunSpec& spec, bool validate_only);
  absl::StatusOr<v1::Run> Execute(const v1::RunSpec& spec, const RunListener& listener);
  absl::StatusOr<v1::Run> Watch(const std::string& id, const RunListener& listener);
  // With all its pages.
  absl::StatusOr<v1::Run> Get(const std::string& id);
  absl::StatusOr<v1::ListRunsResponse> List(const v1::ListRunsRequest& request);
  absl::StatusOr<v1::ListChecksResponse> List(const v1::ListChecksRequest& request);
  // For the GPUs that the check `id` found busy. Ages are by this machine's clock.
  absl::StatusOr<v1::GetStoredChecksResponse> GetStoredChecks(const std::string& id,
                                                              double max_age_seconds);
  absl::StatusOr<v1::Health> GetHealth();
  absl::StatusOr<v1::ClearHealthResponse> ClearHealth(const v1::ClearHealthRequest& request);
  // Passes on each reading until `on_reading` returns false. `on_lost` may be empty.
  absl::Status WatchTraffic(const std::function<bool(const v1::Traffic&)>& on_reading,
                            const std::function<void()>& on_lost);
  absl::StatusOr<v1::Traffic> ReadTraffic();
  absl::StatusOr<v1::Run> Cancel(const std::string& id);
  absl::Status Delete(const std::string& id);
  absl::StatusOr<v1::Run> SetBaseline(const std::string& id, bool clear);

 private:
  class Session;
  explicit Connection(std::unique_ptr<Session> session);

  std::unique_ptr<Session> session_;
};

}  // namespace gpuferry::connect
