#include "tests/support/fake_worker.h"

#include <algorithm>
#include <csignal>

#include "lib/model/json.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

class FakeWorker final : public WorkerProcess {
 public:
  explicit FakeWorker(FakeWorkers& script) : script_(script) {}

  absl::Status Send(const worker::v1::Request& request) override {
    script_.requests.push_back(request);
    if (request.has_cancel() && script_.answers_cancel)
      script_.Say("{'done': {'ended': {'state': 'RUN_STATE_CANCELLED'}}}");
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Receive(worker::v1::Reply& reply, double timeout_seconds) override {
    if (Wait(0)) return absl::UnavailableError("gone");
    script_.clock.Sleep(timeout_seconds);
    if (script_.replies.empty()) return false;
    reply = script_.replies.front();
    script_.replies.pop_front();
    return true;
  }

  void Kill() override {
    ++script_.killed;
    killed_ = true;
  }

  std::optional<int> Wait(double timeout_seconds) override {
    if (!exit_ && script_.replies.empty()) exit_ = std::exchange(script_.crash, std::nullopt);
    if (!exit_ && killed_ && !script_.survives_kill) exit_ = SIGKILL;
    if (!exit_) script_.clock.Sleep(timeout_seconds);
    return exit_;
  }

  pid_t pid() const override { return 42; }

 private:
  FakeWorkers& script_;
  bool killed_ = false;
  std::optional<int> exit_;
};

}  // namespace

WorkerLauncher FakeWorkers::launcher() {
  return [this] {
    ++launched;
    return std::make_unique<FakeWorker>(*this);
  };
}

void FakeWorkers::Say(std::string json) {
  std::ranges::replace(json, '\'', '"');
  ASSERT_OK(FromJson(json, UnknownFields::kRefuse, replies.emplace_back()));
}

}  // namespace gpuferry
